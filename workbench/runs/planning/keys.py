"""The key under which a wheel is stored: a digest of all that goes into it. When in doubt, it changes."""

import os
from dataclasses import replace

from workbench.host import resources
from workbench.runs.checks.check import Check, warning
from workbench.runs.machine import Machine
from workbench.runs.planning.outside_inputs import OutsideInputs
from workbench.sources.vault import Tree
from workbench.storage import digest
from workbench.upstream.build_command import BuildRequest, build_arguments
from workbench.upstream.wheel_inputs import safe_paths

# Raise this when the workbench changes what it builds from the same inputs.
_VERSION = 1


def jax_wheel_key(tree: Tree) -> str:
    return digest(_VERSION, "jax", tree.digest_without(safe_paths("jax", "jax")))


def compiled_keys(
    machine: Machine,
    request: BuildRequest,
    trees: dict[str, Tree],
    toolchain: str,
    bazel_version: str,
    checks: list[Check],
) -> tuple[dict[str, str], dict[str, str]]:
    """Each wheel's key, and by name the settings that went into them."""
    recipe, outside = machine.recipe, OutsideInputs()
    outside.add_rc_files()
    outside.add_options([*recipe.bazel_option, *recipe.bazel_startup_option, *recipe.build_command[1:]])
    for tree in trees.values():
        outside.add_tree(tree)
    is_native = "native" in f"{request.cpu_features} {request.options}"
    settings = {
        "options": " ".join([*_placeless_arguments(request), *recipe.build_command, recipe.wheel_dir]),
        "targets": ",".join(request.targets),
        "compiler, ROCm or image": toolchain,
        "Bazel": bazel_version,
        "rc files": digest(outside.files),
        "platform": digest(machine.platform, resources.cpu_features() if is_native else None),
    }
    contents = {part: tree.digest_without(safe_paths(part, "compiled")) for part, tree in trees.items()}
    if outside.unknowable:
        message = f"The build reads {outside.unknowable[0]}, which can change unseen, so its wheels are never reused."
        checks.append(warning("store", message))
        contents["unknowable"] = os.urandom(16).hex()
    shared = (_VERSION, recipe.plugin_package, settings, contents)
    keys = {kind: digest(kind, shared, "" if kind == "pjrt" else request.python_version) for kind in request.kinds}
    return keys, settings | {"Python": request.python_version}


def _placeless_arguments(request: BuildRequest) -> list[str]:
    """The same for every wheel of one call. It leaves out where things are, and what has an entry of its own."""
    kinds = ["pjrt"] if request.has_plugin else ["jaxlib"]
    return build_arguments(
        replace(request, kinds=kinds, python_version="", bazel="", output="", xla_path="", jax_path="", targets=[])
    )
