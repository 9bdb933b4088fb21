"""JAX finds this module by itself, and calls `initialize` as it starts its backends."""

import ctypes
from pathlib import Path

import jax

HANDLERS = ["practice_add"]


def initialize() -> None:
    library = ctypes.CDLL(str(Path(__file__).with_name("xla_practice_plugin.so")))
    for name in HANDLERS:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(library, name)), platform="cpu")
