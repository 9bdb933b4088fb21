"""The trial of Transformer Engine, with real JAX and a stand-in that registers its calls as the real one does."""

import os
import subprocess

import pytest

from workbench.features.maxtext.model import INSIDE

EXTENSION = """
from jaxlib.cpu import _lapack
def registrations():
    return {"te_fused_attn_forward_ffi": _lapack.registrations()["lapack_sgetrf_ffi"]}
"""
REGISTERS = """
import jax, transformer_engine_jax
for name, handler in transformer_engine_jax.registrations().items():
    jax.ffi.register_ffi_target(name, handler, platform="cpu")
"""


@pytest.mark.parametrize(
    ("loader", "exit_code", "said"),
    [
        (REGISTERS, 0, "knows its 1 calls"),
        ("import transformer_engine_jax", 1, "ERROR: XLA has no handler for te_fused_attn_forward_ffi"),
        ("from jax import gone_since", 1, "gives ImportError: cannot import name 'gone_since'"),
    ],
    ids=["sound", "handlers-lost", "does-not-import"],
)
def test_one_that_was_built_for_another_jax_is_told_from_a_sound_one(jax_python, tmp_path, loader, exit_code, said):
    (tmp_path / "transformer_engine/jax").mkdir(parents=True)
    (tmp_path / "transformer_engine/jax/flax.py").write_text(loader)
    (tmp_path / "transformer_engine_jax.py").write_text(EXTENSION)
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    argv = [jax_python, INSIDE / "try_transformer_engine.py"]
    done = subprocess.run(argv, env=variables, capture_output=True, text=True)
    assert done.returncode == exit_code, done.stderr
    assert said in done.stdout + done.stderr
