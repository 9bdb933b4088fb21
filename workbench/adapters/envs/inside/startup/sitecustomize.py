"""Runs first in each Python that the workbench starts for the user, by way of PYTHONPATH.

Every start pays for its imports, so each is made only where it is needed.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

PR_SET_PTRACER = 0x59616D61
PR_SET_PTRACER_ANY = -1


def pin_compilation_cache() -> None:
    """Resolve the cache's link now. A rebuild moves that link, while this process keeps the old compiler."""
    for name in ("JAX_COMPILATION_CACHE_DIR", "M_JAX_CACHE_DIR"):
        if os.path.islink(os.environ.get(name, "")):
            os.environ[name] = os.path.realpath(os.environ[name])


def let_debuggers_attach() -> None:
    """Let any process of this user attach. Ubuntu allows only the parent, so gdb could not read a hung process."""
    if os.path.exists("/proc/sys/kernel/yama"):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(PR_SET_PTRACER_ANY), 0, 0, 0)


class ListenToJax:
    """An import hook that tells `listeners` of each event that JAX times, such as a compilation."""

    def __init__(self, listeners: Sequence[TraceOnceJaxCompiles | NoteCosts]) -> None:
        self.listeners = listeners

    def find_spec(self, name: str, path: Sequence[str] | None = None, _target: object = None, /) -> ModuleSpec | None:
        if name != "jax" or (spec := PathFinder.find_spec(name, path)) is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_listen(module: object) -> None:
            load(module)  # type: ignore[arg-type]
            for listener in self.listeners:
                sys.modules["jax"].monitoring.register_event_duration_secs_listener(listener.on_event)

        spec.loader.exec_module = load_and_listen  # type: ignore[method-assign]
        return spec


class NoteCosts:
    """Adds up the time in XLA's compiler, and at the exit writes that down with the most memory that was used."""

    compile_seconds: float | None = None

    def on_event(self, event: str, seconds: float, **_details: object) -> None:
        if not event.endswith("backend_compile_duration"):
            return
        if self.compile_seconds is None:
            import atexit

            # Registered after JAX's own handler, this runs while the backends are still there.
            atexit.register(self.write)
        self.compile_seconds = (self.compile_seconds or 0) + seconds

    def write(self) -> None:
        import json
        import resource

        statistics = [device.memory_stats() or {} for device in sys.modules["jax"].local_devices()]
        costs = {
            "compile_seconds": self.compile_seconds,
            "device_bytes": max(each.get("peak_bytes_in_use", 0) for each in statistics),
            "host_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }
        with open(os.environ["WORKBENCH_COSTS"], "a") as file:
            file.write(json.dumps(costs) + "\n")


class TraceOnceJaxCompiles:
    """Starts JAX's profiler at the program's first compilation.

    Starting the profiler starts the backends, so it must wait until the program has set them up.
    """

    has_started = False

    def on_event(self, event: str, *_seconds: float, **_details: object) -> None:
        if event.endswith("jaxpr_to_mlir_module_duration") and not self.has_started:
            self.has_started = True
            trace_until_exit()


def listen_to_jax() -> None:
    listeners: list[TraceOnceJaxCompiles | NoteCosts] = []
    if os.environ.get("WORKBENCH_TRACE_DIR"):
        listeners.append(TraceOnceJaxCompiles())
    if os.environ.get("WORKBENCH_COSTS"):
        listeners.append(NoteCosts())
    if listeners:
        sys.meta_path.insert(0, ListenToJax(listeners))


def trace_until_exit() -> None:
    import atexit

    profiler = sys.modules["jax"].profiler
    # Each process writes its trace into a folder of its own.
    folder = os.path.join(os.environ["WORKBENCH_TRACE_DIR"], os.urandom(3).hex())
    if hasattr(profiler, "ProfileOptions"):
        # Every Python call of a compilation would drown the device's own events.
        options = profiler.ProfileOptions()
        options.python_tracer_level = 0
        profiler.start_trace(folder, profiler_options=options)
    else:
        profiler.start_trace(folder)
    atexit.register(profiler.stop_trace)


def refuse_another_jax() -> None:
    """Make the import of any jax, jaxlib or plugin but the installed ones fail."""
    import runpy

    inside = os.path.dirname(os.path.dirname(__file__))
    runpy.run_path(os.path.join(inside, "workbench_imports.py"), run_name="__main__")


def report_to_keeper() -> None:
    """Let the process that watches this rank take its stacks, and learn of its failure."""
    import runpy

    runpy.run_path(os.environ["WORKBENCH_RANK_HOOKS"])


def run_hidden_sitecustomize() -> None:
    """Run the user's or the system's own sitecustomize, which this file hides."""
    others = [entry for entry in sys.path if entry and entry != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


pin_compilation_cache()
let_debuggers_attach()
listen_to_jax()
if os.environ.get("WORKBENCH_FOREIGN_IMPORTS"):
    refuse_another_jax()
if os.environ.get("WORKBENCH_RANK_HOOKS"):
    report_to_keeper()
run_hidden_sitecustomize()
