"""The practice operations, as functions on float32 JAX arrays."""

import ctypes
from pathlib import Path

import jax
import jax.numpy as jnp

_kernels = ctypes.CDLL(str(Path(__file__).with_name("_kernels.so")))
jax.ffi.register_ffi_target("practice_trace", jax.ffi.pycapsule(_kernels.practice_trace), platform="cpu")


def _call(name: str, shape: tuple[int, ...], *arrays: jax.Array) -> jax.Array:
    result = jax.ShapeDtypeStruct(shape, jnp.float32)
    return jax.ffi.ffi_call(f"practice_{name}", result)(*(jnp.asarray(array, jnp.float32) for array in arrays))


def trace(matrix: jax.Array) -> jax.Array:
    return _call("trace", (), matrix)


def add(x: jax.Array, y: jax.Array) -> jax.Array:
    return _call("add", x.shape, x, y)
