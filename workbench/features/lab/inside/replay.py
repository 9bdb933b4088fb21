"""Compiling and running one HLO or StableHLO module with nothing but jax and jaxlib.

Most of this rests on private names of JAX's, so each is looked for, and no version number is tested.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jaxlib.mlir.dialects.stablehlo as stablehlo
import numpy as np
from jax._src import compiler, op_shardings, sharding_impls, xla_bridge
from jax._src.interpreters.mlir import make_ir_context
from jaxlib import _jax
from jaxlib.mlir import ir, passmanager
from replay_values import Array, element_type

try:
    from jaxlib import _hlo as hlo
except ImportError:
    hlo = _jax

# What is known of a module and how to replay it. It comes from JSON.
Case = dict[str, Any]
# Told of each phase as it begins, since a crash leaves no other trace: "compile", then "run".
Announce = Callable[[str], None]

_FEWEST_TIMED_RUNS = 3
_ENOUGH_SECONDS = 0.5
_FOR_THE_INTERPRETER = "builtin.module(func.func(chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops))"


def is_stablehlo(case: Case) -> bool:
    return str(case["module"]).endswith(".mlir")


def text_of(case: Case) -> str:
    return Path(case["module"]).read_text(encoding="utf-8")


def plain_hlo(case: Case) -> str:
    """Return the module as XLA prints HLO, with one instruction on each line."""
    if is_stablehlo(case):
        computation = _jax.mlir.mlir_module_to_xla_computation(text_of(case), use_tuple_args=False, return_tuple=False)
        module = computation.as_hlo_module()
    else:
        module = hlo.hlo_module_from_text(text_of(case))
    options = hlo.HloPrintOptions.short_parsable()
    options.print_large_constants = True
    options.print_metadata = True
    return str(module.to_string(options))


def as_stablehlo(case: Case) -> bytes:
    """Return the module in the only language that JAX's client takes."""
    if is_stablehlo(case):
        return text_of(case).encode()
    return bytes(_jax.mlir.hlo_to_stablehlo(hlo.hlo_module_from_text(text_of(case)).as_serialized_hlo_module_proto()))


def main_function(module: Any) -> Any:
    for operation in module.body.operations:
        if "sym_name" in operation.attributes and operation.attributes["sym_name"].value == "main":
            return operation
    raise ValueError("The module has no function called main.")


def _arrays(types: Any) -> list[Array]:
    tensors = [ir.RankedTensorType(each) for each in types]
    return [Array(tuple(tensor.shape), element_type(str(tensor.element_type))) for tensor in tensors]


def compile_options(case: Case, *, for_stablehlo: bool) -> Any:
    """Return options that repeat what the module says of its devices."""
    replicas, partitions = case["replicas"], case["partitions"]
    assignment = np.arange(replicas * partitions).reshape(replicas, partitions)
    options = compiler.get_compile_options(replicas, partitions, device_assignment=assignment)
    build = options.executable_build_options
    text = text_of(case)
    build.use_spmd_partitioning = partitions > 1 and not case["is_partitioned"]
    build.use_shardy_partitioner = bool(re.search(r"\bsdy\.|sharding=\{+mesh\[", text))
    if for_stablehlo:
        build.allow_spmd_sharding_propagation_to_output = [True]
    for name in ("allow_spmd_sharding_propagation_to_parameters", "allow_spmd_sharding_propagation_to_output"):
        if not for_stablehlo and (found := re.search(name + r"=\{(.+?)\}", text)):
            setattr(build, name, [word == "true" for word in found[1].split(",")])
    return options


class Compiled:
    """A module that a backend has compiled."""

    def __init__(self, case: Case, announce: Announce) -> None:
        code = as_stablehlo(case)
        with make_ir_context():
            module = ir.Module.parse(code)
            signature = main_function(module).type
            self.inputs, self._outputs = _arrays(signature.inputs), _arrays(signature.results)
        self._devices = _devices(case)
        self._replicas = case["replicas"]
        options = compile_options(case, for_stablehlo=True)
        announce("compile")
        began = time.perf_counter()
        client = self._devices[0].client
        self._executable = client.compile_and_load(code, _jax.DeviceList(tuple(self._devices)), options)
        self.seconds = time.perf_counter() - began

    def run(self, values: list[Any]) -> list[Any]:
        results = self.execute(self.on_devices(values))
        shardings = self._executable.get_output_shardings() or [None] * len(results)
        return [self._gather(*output) for output in zip(self._outputs, results, shardings, strict=True)]

    def on_devices(self, values: list[Any]) -> list[Any]:
        shardings = self._executable.get_parameter_shardings() or [None] * len(values)
        return list(jax.block_until_ready([self._put(*each) for each in zip(values, shardings, strict=True)]))

    def execute(self, arrays: list[Any]) -> list[list[Any]]:
        """Return the shards of each output, once they are computed."""
        results: list[list[Any]] = self._executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
        for shards in results:
            for shard in shards:
                shard.block_until_ready()
        return results

    def warm_times(self, values: list[Any], most: int) -> Iterator[float]:
        """Yield the seconds of each further run, without the copies to and from the devices."""
        arrays = self.on_devices(values)
        total = 0.0
        for count in range(most):
            if count >= _FEWEST_TIMED_RUNS and total > _ENOUGH_SECONDS:
                return
            # A module may donate its inputs.
            if any(array.is_deleted() for array in arrays):
                arrays = self.on_devices(values)
            began = time.perf_counter()
            self.execute(arrays)
            seconds = time.perf_counter() - began
            total += seconds
            yield seconds

    def profile(self, values: list[Any], folder: str) -> None:
        """Trace one further run."""
        arrays = self.on_devices(values)
        with jax.profiler.trace(folder):
            self.execute(arrays)

    def _put(self, value: Any, sharding: Any) -> Any:
        if len(self._devices) == 1:
            return jax.device_put(value, self._devices[0])
        if sharding is None or self._replicas > 1:
            return jax.device_put(value, sharding_impls.GSPMDSharding.get_replicated(self._devices))
        return jax.device_put(value, sharding_impls.GSPMDSharding(self._devices, sharding))

    def _gather(self, output: Array, shards: list[Any], sharding: Any) -> Any:
        if sharding is None or tuple(shards[0].shape) == output.shape:
            return np.asarray(shards[0])
        whole = np.empty(output.shape, output.dtype)
        layout = sharding_impls.GSPMDSharding(self._devices, sharding)._to_xla_hlo_sharding(len(output.shape))
        places = op_shardings.op_sharding_to_indices(layout, output.shape, len(shards))
        for place, shard in zip(places, shards, strict=True):
            whole[place] = np.asarray(shard)
        return whole


def _devices(case: Case) -> list[Any]:
    count = case["replicas"] * case["partitions"]
    # Otherwise 64-bit inputs would be cut down to 32 bits.
    jax.config.update("jax_enable_x64", True)
    if case["platform"] == "cpu":
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", count)
        if "custom_call" not in text_of(case):
            # On the CPU a plugin can only bring custom calls, and a GPU's takes long to load.
            xla_bridge.discover_pjrt_plugins = lambda: None
        if "lapack_" in text_of(case):
            from jaxlib.cpu import _lapack

            _lapack.initialize()
    devices = jax.devices(case["platform"])
    if len(devices) < count:
        raise ValueError(f"The module needs {count} devices, and there are {len(devices)}.")
    return list(devices[:count])


class Interpreted:
    """A module for StableHLO's interpreter, which shares no optimisation and no kernel with XLA."""

    seconds = 0.0

    def __init__(self, case: Case, _announce: Announce) -> None:
        self._context = make_ir_context()
        stablehlo.register_stablehlo_passes()
        with self._context:
            self._module = ir.Module.parse(as_stablehlo(case))
            passmanager.PassManager.parse(_FOR_THE_INTERPRETER).run(self._module.operation)
            signature = main_function(self._module).type
            self._types = list(signature.inputs)
            self.inputs, self._outputs = _arrays(signature.inputs), _arrays(signature.results)

    def run(self, values: list[Any]) -> list[Any]:
        with self._context, ir.Location.unknown():
            arguments = [_as_attribute(value, kind) for value, kind in zip(values, self._types, strict=True)]
            results = stablehlo.eval_module(self._module, arguments)
            return [_from_attribute(result, output) for result, output in zip(results, self._outputs, strict=True)]


def _as_attribute(value: Any, kind: Any) -> Any:
    if value.dtype == bool:
        # Releases of MLIR disagree on how booleans are packed, and agree on their text.
        return ir.DenseElementsAttr(ir.Attribute.parse(f"dense<{str(value.tolist()).lower()}> : {kind}"))
    return ir.DenseElementsAttr.get(np.ascontiguousarray(value), type=kind)


def _from_attribute(attribute: Any, output: Array) -> Any:
    if output.dtype == bool:
        elements = ir.DenseIntElementsAttr(attribute)
        return np.array([elements[index] for index in range(len(elements))], bool).reshape(output.shape)
    return np.array(ir.DenseElementsAttr(attribute)).reshape(output.shape)
