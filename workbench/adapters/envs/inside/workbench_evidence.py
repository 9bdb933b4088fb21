"""Proof of where JAX really runs, gathered inside the process that uses it.

The scripts in this folder run in the environment under test, on Python 3.10 and up, without the workbench.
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


class _Complaints(logging.Handler):
    """A plugin that fails to load is only logged, and the first such line is the cause of all that follows."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self.lines.append(f"{type(error).__name__}: {error}" if error else record.getMessage())


_complaints = _Complaints()
_LOGGERS = ("jax._src.xla_bridge", "jax_plugins")


def listen() -> None:
    """Call before anything can start a backend."""
    for name in _LOGGERS:
        logging.getLogger(name).addHandler(_complaints)


def _first_foreign_import() -> str | None:
    """Return a complaint when jax, jaxlib or a plugin came from anywhere but this Python's own packages."""
    modules = {name: module for name, module in sys.modules.copy().items() if name.startswith("jax")}
    files = {name: getattr(module, "__file__", None) for name, module in modules.items()}
    # A jax whose import failed is no longer among the modules.
    if "jax" not in files and (spec := PathFinder.find_spec("jax")):
        files["jax"] = spec.origin
    problems = (foreign_import(name, files[name], sysconfig.get_path("purelib")) for name in sorted(files))
    return next(filter(None, problems), None)


def gather(backend: str) -> dict[str, Any]:
    """What runs here. `problem` says why that is not the installed wheels on `backend`, or is None."""
    evidence: dict[str, Any] = {"backend": None, "devices": [], "platform_version": "", "jax": "", "problem": None}
    try:
        import jax

        evidence["jax"] = jax.__file__
        devices = jax.devices()
        client = devices[0].client
        is_rocm = client.platform != "cpu" and "rocm" in f"{client.platform} {client.platform_version}".lower()
        evidence["backend"] = "rocm" if is_rocm else client.platform
        evidence["devices"] = [device.device_kind for device in devices]
        evidence["platform_version"] = client.platform_version
        if evidence["backend"] != backend:
            evidence["problem"] = f"JAX runs on {evidence['backend']}, not on {backend}"
    except Exception as error:
        evidence["problem"] = f"JAX could not start {backend} ({type(error).__name__}: {error})"
    for name in _LOGGERS:
        logging.getLogger(name).removeHandler(_complaints)
    evidence["complaints"] = _complaints.lines
    if evidence["problem"] and _complaints.lines:
        evidence["problem"] = f"{_complaints.lines[0]}. So {evidence['problem']}"
    evidence["problem"] = _first_foreign_import() or evidence["problem"]
    with open("/proc/self/maps") as maps:
        evidence["libraries"] = sorted(set(_LIBRARIES.findall(maps.read())))
    evidence["masks"] = {name: value for name, value in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    return evidence
