"""jax_tests"""
