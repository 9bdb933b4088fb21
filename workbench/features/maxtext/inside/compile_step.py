"""Compiles MaxText's training step for absent GPUs: compile_step.py CONFIG.yml KEY=VALUE...

It runs MaxText's own train_compile, which would ask JAX for real GPUs. WORKBENCH_FIT holds a `Request` of
fit/model.py, and the answer goes into the folder that this names.
"""

from __future__ import annotations

import faulthandler
import functools
import importlib
import json
import os
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import attention_stand_in
import jax
import workbench_offline
from jax.experimental import mesh_utils
from workbench_offline_smoke import figures_of

MACHINE = "workbench"
# Where MaxText has kept these modules, newest first.
TRAIN_COMPILE = ("maxtext.trainers.pre_train.train_compile", "MaxText.train_compile")
ATTENTION = ("maxtext.layers.attention_op", "MaxText.layers.attention_op")
# The tags of CompileOptionsProto.executable_build_options, and of device_memory_size inside that.
BUILD_OPTIONS_TAG = bytes([3 << 3 | 2])
MEMORY_SIZE_TAG = bytes([15 << 3])


class Compiled(Exception):
    """Ends train_compile with its program. What it does next is for real GPUs, or uploads files."""


def import_first(names: tuple[str, ...]) -> ModuleType:
    for name in names[:-1]:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not name.startswith(error.name or "?"):
                raise
    return importlib.import_module(names[-1])


def varint(number: int) -> bytes:
    rest, low_bits = divmod(number, 128)
    return bytes([low_bits | 128]) + varint(rest) if rest else bytes([low_bits])


def tell_xla_the_limit(limit: int) -> None:
    """On a GPU, JAX tells XLA how much memory it has taken, and XLA schedules and recomputes to stay within that.

    Without it XLA assumes 80% of the card. Python can't set that option, so it is added to their serialised form.
    """
    compiler: Any = importlib.import_module("jax._src.compiler")
    usual_options = compiler.get_compile_options
    field = MEMORY_SIZE_TAG + varint(limit)

    def with_limit(*arguments: Any, **keywords: Any) -> Any:
        options = usual_options(*arguments, **keywords)
        return options.ParseFromString(options.SerializeAsString() + BUILD_OPTIONS_TAG + varint(len(field)) + field)

    compiler.get_compile_options = with_limit


def offer_gpus(train_compile: Any, gpus: list[Any], hosts: int) -> None:
    """Add the absent machine to those that MaxText knows. As on a real cluster, each host is one of its slices."""
    machines = train_compile.accelerator_to_spec_map
    machine = machines.SystemCharacteristics("rocm", None, None, None, len(gpus) // hosts, None)
    machines.UserFacingNameToSystemCharacteristics[MACHINE] = machine
    train_compile.get_topology_desc = lambda **_: SimpleNamespace(devices=gpus)
    hybrid_mesh = mesh_utils.create_hybrid_device_mesh
    mesh_utils.create_hybrid_device_mesh = functools.partial(hybrid_mesh, process_is_granule=True)


def describe(config: Any, mesh: Any) -> dict[str, Any]:
    return {
        "model": config.model_name,
        "batch": config.per_device_batch_size,
        "length": config.max_target_length,
        "attention": config.attention,
        "remat_policy": config.remat_policy,
        "mesh": {axis: size for axis, size in mesh.shape.items() if size > 1},
        "is_packed": bool(config.packing) and "synthetic" not in str(config.dataset_type).lower(),
    }


def compile_step(train_compile: Any, arguments: list[str], answer: dict[str, Any]) -> Any:
    """Return the compiled step. Once MaxText has taken the settings and made its mesh, `answer` describes them."""
    make_mesh, jit_and_compile = train_compile.get_topology_mesh, train_compile.jit_and_compile

    def make_and_describe_mesh(config: Any) -> Any:
        # The training does this too, and some releases of train_compile don't.
        jax.config.update("jax_use_shardy_partitioner", config.shardy)
        mesh = make_mesh(config)
        answer["training"] = describe(config, mesh)
        return mesh

    def compile_and_stop(*arguments: Any, **keywords: Any) -> None:
        raise Compiled(jit_and_compile(*arguments, **keywords))

    train_compile.get_topology_mesh = make_and_describe_mesh
    train_compile.jit_and_compile = compile_and_stop
    try:
        train_compile.main(["", *arguments])
    except Compiled as done:
        return done.args[0]
    sys.exit("ERROR: this MaxText's train_compile ended without compiling")


def main() -> None:
    faulthandler.enable()
    request = json.loads(os.environ["WORKBENCH_FIT"])
    folder, hosts = Path(request["folder"]), request["hosts"]
    gpus = workbench_offline.devices(request["target"])
    tell_xla_the_limit(request["limit"])
    train_compile = import_first(TRAIN_COMPILE)
    offer_gpus(train_compile, gpus, hosts)
    import_first(ATTENTION).AttentionOp.cudnn_flash_attention = attention_stand_in.attention

    answer: dict[str, Any] = {"jax": jax.__version__}
    machine = [f"compile_topology={MACHINE}", f"compile_topology_num_slices={hosts}"]
    try:
        compiled = compile_step(train_compile, [*sys.argv[1:], *machine], answer)
    except (ValueError, AssertionError, KeyError, SystemExit) as error:
        if "training" in answer:
            raise
        # Newer releases catch the error of a setting, and exit.
        cause = error.__context__ if isinstance(error, SystemExit) and error.__context__ else error
        answer["refusal"] = f"{type(cause).__name__}: {cause}"
    else:
        answer["figures"] = figures_of(compiled, request["target"])
        answer["host_bytes"] = host_bytes(compiled.memory_analysis())
        answer["stood_in"] = attention_stand_in.FORWARD in compiled.as_text()
        (folder / "optimised.txt").write_text(compiled.as_text())
    (folder / "answer.json").write_text(json.dumps(answer))


def host_bytes(memory: Any) -> int:
    kept = memory.host_argument_size_in_bytes + memory.host_output_size_in_bytes - memory.host_alias_size_in_bytes
    return int(kept + memory.host_temp_size_in_bytes)


if __name__ == "__main__":
    main()
