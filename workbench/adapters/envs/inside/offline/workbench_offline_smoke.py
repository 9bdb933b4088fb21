"""Loads the ROCm plugin and compiles a small program for each target: workbench_offline_smoke.py RESULT.json

Each step is announced first, because several kinds of failure abort the process.
"""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import pkgutil
import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

# offline/smoke.py tells this exit code from a failure of the wheels.
EXIT_UNSUPPORTED = 3
# Older compilers open a device, or can choose a matrix product's tiles only by timing them.
NEEDS_A_GPU = "No visible GPU devices|Expect autotune result cache hit for deviceless compilation"
COLLECTIVES = (
    "all-gather|all-reduce|all-to-all|collective-broadcast|collective-permute|ragged-all-to-all|reduce-scatter"
)


def announce(step: str) -> None:
    print(f"smoke step: {step}", flush=True)


def print_versions() -> None:
    import jax

    for package in metadata.distributions():
        if (package.name or "").lower().startswith("jax"):
            print(f"  {package.name} {package.version}")
    print(f"  imported from {os.path.dirname(jax.__file__)}")


def load_plugin() -> None:
    """Load every library of the two ROCm wheels. JAX itself ignores the plugin wheel's when they fail."""
    import workbench_offline

    loader = workbench_offline.plugin_module()
    # The loader jax_plugins.xla_rocm7 goes with the package jax_rocm7_plugin.
    rocm_name = loader.__name__.rpartition("xla_")[2]
    package = importlib.import_module(f"jax_{rocm_name}_plugin")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    workbench_offline.topology_factory()


def program(x: Any) -> Any:
    """Compute something that needs a matmul, ROCm's maths bitcode, a reduction, and a solver of the plugin wheel."""
    import jax

    weights = jax.nn.softmax(jax.numpy.tanh(x @ x.T).astype("float32"))
    return jax.lax.linalg.lu(weights)[0]


def compile_for(gpus: list[Any]) -> Any:
    import jax
    import numpy as np
    import workbench_offline

    mesh = jax.sharding.Mesh(np.array(gpus), ("i",))
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("i"))
    x = jax.ShapeDtypeStruct((64 * len(gpus), 256), jax.numpy.bfloat16, sharding=rows)
    try:
        return jax.jit(program).lower(x).compile()
    except RuntimeError as error:
        if not re.search(NEEDS_A_GPU, str(error)):
            raise
        message = f"JAX {jax.__version__} can't compile offline, because its compiler asks for a real GPU."
        raise workbench_offline.Unsupported(message) from None


def code_objects_in(folder: Path) -> set[bytes]:
    return {file.read_bytes() for file in folder.glob("*.hsaco")}


def check_code_objects(code_objects: set[bytes], target: str) -> None:
    """Exit with an error unless all of the machine code is for `target`. Each code object names its own in a note."""
    if not code_objects:
        sys.exit(f"ERROR: the compiler left no code object, so nothing shows that it compiled for {target}")
    for code in code_objects:
        note = re.search(rb"amdgcn-[a-z-]*-(gfx[0-9a-f]+)", code)
        found = note[1].decode() if note else "no AMD GPU"
        if found != target:
            sys.exit(f"ERROR: the compiler made code for {found}, not for {target}")
    print(f"  {len(code_objects)} code objects, all for {target}")


def figures_of(compiled: Any, target: str) -> dict[str, Any]:
    """Return a compiled program's memory and operations, as the fields of the workbench's `Figures`."""
    text = compiled.as_text()
    memory = compiled.memory_analysis()
    return {
        "target": target,
        "arguments": memory.argument_size_in_bytes,
        "outputs": memory.output_size_in_bytes,
        "aliased": memory.alias_size_in_bytes,
        "temporaries": memory.temp_size_in_bytes,
        "fusions": text.count(" fusion("),
        "custom_calls": text.count(" custom-call("),
        "collectives": len(re.findall(rf" (?:{COLLECTIVES})(?:-start)?\(", text)),
    }


def compile_for_each_target(code_folder: Path) -> list[dict[str, Any]]:
    import workbench_offline

    figures = []
    for target in workbench_offline.targets():
        announce(f"describe_{target}")
        gpus = workbench_offline.devices(target)
        announce(f"compile_{target}")
        earlier = code_objects_in(code_folder)
        compiled = compile_for(gpus)
        check_code_objects(code_objects_in(code_folder) - earlier, target)
        figures.append(figures_of(compiled, target))
    return figures


def main() -> None:
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as code_folder:
        # XLA keeps its code objects only for its own cache, and by default only the large ones.
        os.environ["TF_XLA_HSACO_CACHE_DIR"] = code_folder
        os.environ["TF_XLA_HSACO_BITCODE_SIZE_THRESHOLD"] = "0"
        # Releases without that cache can keep their temporary files instead.
        os.environ["TF_ROCM_KEEP_XLA_TEMPFILES"] = "1"
        os.environ["TMPDIR"] = code_folder
        announce("versions")
        print_versions()
        import workbench_offline

        try:
            announce("plugin")
            load_plugin()
            figures = compile_for_each_target(Path(code_folder))
        except workbench_offline.Unsupported as error:
            print(f"ERROR: {error}", flush=True)
            sys.exit(EXIT_UNSUPPORTED)
    Path(sys.argv[1]).write_text(json.dumps(figures))
    print("smoke test passed: compiled only, and nothing ran on a GPU", flush=True)


if __name__ == "__main__":
    main()
