"""Compiling with XLA's real ROCm compiler for a GPU that is not here. Nothing is executed on one."""
