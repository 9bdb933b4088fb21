"""Build and test JAX and XLA for AMD GPUs. The Python modules are internal."""
