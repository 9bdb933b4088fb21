"""Paths that are known not to reach a wheel. Every other path counts as one of its inputs."""

import re

_PROSE = r"docs/|\.github/|images/|(?:CHANGELOG|CONTRIBUTING)\.md$"
_JAX_EXTRAS = (
    rf"{_PROSE}|tests/|benchmarks/|examples/|cloud_tpu_colabs/|ci/|conftest\.py$|build/test-requirements\.txt$"
)
_NOT_IN_JAX_WHEEL = re.compile(rf"{_JAX_EXTRAS}|jaxlib/|third_party/")
# By the name of the source, the paths that reach none of jaxlib, plugin and pjrt.
_NOT_IN_COMPILED_WHEELS = {
    # The compiled wheels take their version from jax/version.py.
    "jax": re.compile(rf"{_JAX_EXTRAS}|jax/(?!version\.py$).*\.pyi?$"),
    "xla": re.compile(rf"{_PROSE}|README\.md$"),
    "plugin_repo": re.compile(rf"{_PROSE}|tests/|README\.md$"),
}


def paths_not_in_jax_wheel() -> re.Pattern[str]:
    """Return a pattern for JAX's paths that can change without changing the pure-Python `jax` wheel."""
    return _NOT_IN_JAX_WHEEL


def paths_not_in_compiled_wheels(source: str) -> re.Pattern[str]:
    """Return a pattern for the source's paths that can change without changing a compiled wheel."""
    return _NOT_IN_COMPILED_WHEELS[source]
