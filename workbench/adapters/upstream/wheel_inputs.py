"""Paths that are known not to reach a wheel. Every other path counts as one of its inputs."""

import re

_PROSE = r"docs/|\.github/|images/|(?:CHANGELOG|CONTRIBUTING)\.md$"
_JAX_EXTRAS = (
    rf"{_PROSE}|tests/|benchmarks/|examples/|cloud_tpu_colabs/|ci/|conftest\.py$|build/test-requirements\.txt$"
)
_SAFE = {
    # jaxlib and the plugins take their version from jax/version.py.
    ("jax", "compiled"): re.compile(rf"{_JAX_EXTRAS}|jax/(?!version\.py$).*\.pyi?$"),
    ("jax", "jax"): re.compile(rf"{_JAX_EXTRAS}|jaxlib/|third_party/"),
    ("xla", "compiled"): re.compile(rf"{_PROSE}|README\.md$"),
    ("plugin_repo", "compiled"): re.compile(rf"{_PROSE}|tests/|README\.md$"),
}


def safe_paths(source: str, wheel_kind: str) -> re.Pattern[str]:
    return _SAFE[source, "jax" if wheel_kind == "jax" else "compiled"]
