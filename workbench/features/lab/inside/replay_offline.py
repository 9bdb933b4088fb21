"""Compiling a module for an AMD GPU that is not here, through the C API of the ROCm plugin.

JAX's own client takes only StableHLO, and the way there loses layouts and moves the memory figures.
"""

from __future__ import annotations

import ctypes
import re
import time
from pathlib import Path
from typing import Any

import workbench_offline
from replay import Announce, Case, compile_options, hlo, is_stablehlo, text_of

# Places among the words of PJRT_Api, in xla/pjrt/c/pjrt_c_api.h. That table only ever grows.
_FUNCTIONS = {"message": 6, "code": 7, "optimised": 53, "topology": 87, "compile": 94, "memory": 101}
_STATUS_CODES = (
    "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED "
    "RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS "
    "UNAUTHENTICATED"
)
_COLLECTIVE = re.compile(r" (?:all-\w+|(?:ragged-)?all-to-all|collective-[a-z]+|reduce-scatter)(?:-start)?\(")
# Room for the figures that later releases add.
_MEMORY_FIELDS = 24
# Each struct begins with its size and a pointer to extensions.
_HEAD = 2


class _Plugin:
    """Calls the plugin. Every argument of its functions is a struct whose fields are one word each."""

    def __init__(self) -> None:
        workbench_offline.topology_factory()
        library = ctypes.CDLL(str(next(Path(workbench_offline.plugin_module().__file__).parent.glob("*.so"))))
        library.GetPjrtApi.restype = ctypes.POINTER(ctypes.c_void_p)
        self._table = library.GetPjrtApi()
        # The plugin gets only addresses, so Python must keep what they point to.
        self._kept: list[Any] = []

    def span(self, content: bytes) -> tuple[int, int]:
        """Return the address and the length of a copy of `content`."""
        self._kept.append(ctypes.create_string_buffer(content, len(content) + 1))
        return ctypes.addressof(self._kept[-1]), len(content)

    def struct(self, *fields: int) -> Any:
        count = _HEAD + len(fields)
        self._kept.append((ctypes.c_int64 * count)(8 * count, 0, *fields))
        return self._kept[-1]

    def _call(self, name: str, arguments: Any) -> Any:
        return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(self._table[_FUNCTIONS[name]])(arguments)

    def call(self, name: str, *fields: int) -> list[int]:
        """Return the fields as the function has filled them in."""
        arguments = self.struct(*fields)
        if error := self._call(name, arguments):
            self._call("code", code := self.struct(error, 0))
            self._call("message", message := self.struct(error, 0, 0))
            words = ctypes.string_at(message[-2], message[-1]).decode(errors="replace")
            raise RuntimeError(f"{_STATUS_CODES.split()[code[-1]]}: {words}")
        return list(arguments[_HEAD:])

    def topology(self, description: bytes, shape: str) -> int:
        options = b""
        for name, value in ((b"target_config", description), (b"topology", shape.encode())):
            # A name, the type "string", and a value.
            options += bytes(self.struct(*self.span(name), 0, *self.span(value)))
        return self.call("topology", *self.span(b""), self.span(options)[0], 2, 0)[-1]

    def optimised_text(self, executable: int) -> str:
        program = self.struct(0, 0, 0, 0)
        # The first call only gives the length.
        self.call("optimised", executable, ctypes.addressof(program))
        program[_HEAD], length = self.span(bytes(program[_HEAD + 1]))
        self.call("optimised", executable, ctypes.addressof(program))
        module = _first_field(ctypes.string_at(program[_HEAD], length))
        return str(hlo.HloModule.from_serialized_hlo_module_proto(module).to_string())


def _first_field(message: bytes) -> bytes:
    """Return the first field of a protobuf: after its tag come its length, seven bits at a time, and its bytes."""
    length = 0
    for place, byte in enumerate(message[1:11]):
        length |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            break
    return message[place + 2 : place + 2 + length]


def compile_offline(case: Case, announce: Announce) -> dict[str, Any]:
    """Return how long compiling took, and the program's memory and operations. Nothing is executed."""
    plugin = _Plugin()
    options = compile_options(case, for_stablehlo=is_stablehlo(case))
    code, language = text_of(case).encode(), b"mlir"
    if not is_stablehlo(case):
        code, language = hlo.hlo_module_from_text(text_of(case)).as_serialized_hlo_module_proto(), b"hlo"
        shape = hlo.XlaComputation(code).program_shape()
        # Without these, XLA would put its usual layouts in place of the module's.
        options.argument_layouts = shape.parameter_shapes()
        options.executable_build_options.result_layout = shape.result_shape()
    topology = plugin.topology(Path(case["gpu"]).read_bytes(), f"1x{case['topology']}")
    program = plugin.struct(*plugin.span(code), *plugin.span(language))
    settings = plugin.span(options.SerializeAsString())
    announce("compile")
    began = time.perf_counter()
    executable = plugin.call("compile", topology, ctypes.addressof(program), *settings, 0, 0)[-1]
    seconds = time.perf_counter() - began
    announce("read")
    arguments, outputs, aliased, temporaries = plugin.call("memory", executable, *[0] * _MEMORY_FIELDS)[2:6]
    text = plugin.optimised_text(executable)
    figures = {
        "target": case["target"],
        "arguments": arguments,
        "outputs": outputs,
        "aliased": aliased,
        "temporaries": temporaries,
        "fusions": text.count(" fusion("),
        "custom_calls": text.count(" custom-call("),
        "collectives": len(_COLLECTIVE.findall(text)),
    }
    return {"compile_seconds": seconds, "figures": figures}
