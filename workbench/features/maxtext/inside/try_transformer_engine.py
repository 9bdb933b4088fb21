"""Loads Transformer Engine, and asks XLA whether it knows the custom calls of its attention.

One that was built against another JAX often imports, and then fails only when the training step is compiled.
"""

from __future__ import annotations

import importlib
import re
import sys

import jax

NO_HANDLER = "No FFI handler registered|No registered implementation"


def attention_calls() -> list[str]:
    """Import Transformer Engine, which registers its custom calls, and return the names of those for attention."""
    # Its top package hides the reason why this part does not load.
    importlib.import_module("transformer_engine.jax.flax")
    extension = sys.modules.get("transformer_engine_jax") or sys.modules["transformer_engine.transformer_engine_jax"]
    return [name for name in extension.registrations() if "fused_attn" in name and name.endswith("_ffi")]


def has_handler(name: str) -> bool:
    """Compile a call of it. Nothing runs, so its arguments need not be right."""
    number = jax.ShapeDtypeStruct((1,), "float32")
    try:
        jax.jit(jax.ffi.ffi_call(name, number)).lower(number).compile()
    except RuntimeError as error:
        return not re.search(NO_HANDLER, str(error))
    return True


def main() -> None:
    try:
        names = attention_calls()
        # Handlers are handed to the plugin, and may be refused, only when it starts.
        jax.devices()
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        sys.exit(f"ERROR: loading it on JAX {jax.__version__} gives {type(error).__name__}: {first_line}")
    for name in names:
        if not has_handler(name):
            sys.exit(f"ERROR: XLA has no handler for {name}, so it was built for another JAX than {jax.__version__}")
    print(f"Transformer Engine loads, and JAX {jax.__version__} knows its {len(names)} calls for attention.")


if __name__ == "__main__":
    main()
