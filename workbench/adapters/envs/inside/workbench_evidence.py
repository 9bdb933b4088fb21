"""Proof of where JAX really runs, gathered inside the process that uses it.

The scripts in this folder run in the environment under test, on Python 3.9 and up, without the workbench.
"""

from __future__ import annotations

import logging
import os
import re
import sys
import sysconfig
from importlib.machinery import PathFinder
from typing import Any

from workbench_imports import foreign_import  # type: ignore[import-not-found]

_LIBRARIES = re.compile(r"/\S*(?:xla_\w+|libjax_common|libamdhip64|libhsa-runtime64|librocblas|librccl)\.so\S*")
_PLUGIN_LOGGERS = ("jax._src.xla_bridge", "jax_plugins")


class _PluginWarnings(logging.Handler):
    """Keeps what JAX logs as it loads plugins. A plugin that fails is only logged, and causes all that follows."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self.lines.append(f"{type(error).__name__}: {error}" if error else record.getMessage())


_plugin_warnings = _PluginWarnings()


def listen() -> None:
    """Begin to keep JAX's warnings about plugins. Call this before anything can start a backend."""
    for name in _PLUGIN_LOGGERS:
        logging.getLogger(name).addHandler(_plugin_warnings)


def gather(backend: str) -> dict[str, Any]:
    """Start JAX, and return where it runs. `problem` says why that is not the installed wheels on `backend`."""
    evidence: dict[str, Any] = {"backend": None, "devices": [], "platform_version": "", "jax": ""}
    problem = _start_backend(backend, evidence)
    for name in _PLUGIN_LOGGERS:
        logging.getLogger(name).removeHandler(_plugin_warnings)
    if problem and _plugin_warnings.lines:
        problem = f"{_plugin_warnings.lines[0]}. So {problem}"
    evidence["problem"] = _first_foreign_import() or problem
    evidence["plugin_warnings"] = _plugin_warnings.lines
    with open("/proc/self/maps") as maps:
        evidence["libraries"] = sorted(set(_LIBRARIES.findall(maps.read())))
    evidence["masks"] = {name: value for name, value in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    return evidence


def _start_backend(backend: str, evidence: dict[str, Any]) -> str | None:
    """Fill in `evidence` as far as JAX gets, and return why JAX is not on `backend`, or None when it is."""
    try:
        import jax

        # A bare folder named jax imports as a namespace package, which has no file.
        evidence["jax"] = jax.__file__ or ""
        devices = jax.devices()
        client = devices[0].client
        is_rocm = client.platform != "cpu" and "rocm" in f"{client.platform} {client.platform_version}".lower()
        evidence["backend"] = "rocm" if is_rocm else client.platform
        evidence["devices"] = [device.device_kind for device in devices]
        evidence["platform_version"] = client.platform_version
    except Exception as error:
        return f"JAX could not start {backend} ({type(error).__name__}: {error})"
    if evidence["backend"] != backend:
        return f"JAX runs on {evidence['backend']}, not on {backend}"
    return None


def _first_foreign_import() -> str | None:
    """Return a message when jax, jaxlib or a plugin came from anywhere but this Python's own packages."""
    modules = {name: module for name, module in sys.modules.copy().items() if name.startswith("jax")}
    files = {name: getattr(module, "__file__", None) for name, module in modules.items()}
    # A jax whose import failed is no longer among the modules.
    if "jax" not in files and (spec := PathFinder.find_spec("jax")):
        files["jax"] = spec.origin
    site_packages = sysconfig.get_path("purelib")
    for name in sorted(files):
        if problem := foreign_import(name, files[name], site_packages):
            return str(problem)
    return None
