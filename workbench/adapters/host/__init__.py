"""This machine: GPUs, ROCm, tools and resources."""
