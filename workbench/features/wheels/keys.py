"""The key under which a wheel is stored: a digest of all that goes into it. When in doubt, it changes."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.bazel.outside import Outside, belongs_to_system, spoiled_mark, stamp_of
from workbench.adapters.bazel.outside_inputs import OutsideInputs, links_out_of
from workbench.adapters.host import resources, tools
from workbench.adapters.sources.tree import Tree
from workbench.adapters.store.wheels import Store, one_off_key
from workbench.adapters.upstream.build_command import BuildRequest, build_arguments
from workbench.adapters.upstream.wheel_inputs import paths_not_in_compiled_wheels, paths_not_in_jax_wheel
from workbench.base.checks import Check, warning
from workbench.base.settings import Home
from workbench.base.storage import digest
from workbench.base.vocabulary import WheelKind
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.options import WheelOptions

# Raise this when the workbench changes what it builds from the same inputs.
_VERSION = 1
_MOUNT_OPTIONS = ("-v", "--volume", "--mount")


class Keys(NamedTuple):
    by_kind: dict[WheelKind, str]
    # By name, the settings that went into the keys.
    settings: dict[str, str]
    # Changes with each input that Bazel would not see change.
    toolchain: str
    outside: Outside


def jax_wheel_key(tree: Tree, checks: list[Check]) -> str:
    safe = paths_not_in_jax_wheel()
    if links := links_out_of(tree, safe):
        checks.append(never_reused(links[0]))
        return one_off_key()
    return digest(_VERSION, "jax", tree.digest_without(safe))


def never_reused(what: str) -> Check:
    message = f"The build reads {what}. That can change unseen, so its wheels are never reused."
    return warning(
        "store",
        os.fsencode(message).decode(errors="replace"),
        "Bazel still skips what is unchanged. Give an XLA of your own with --xla, and its wheels are reused",
    )


def compiled_keys(
    machine: Machine,
    request: BuildRequest,
    trees: dict[str, Tree],
    compiler: str,
    bazel: tools.Bazel,
    checks: list[Check],
) -> Keys:
    """Return each wheel's key. The first of `trees` is the source that Bazel runs in."""
    recipe, options = machine.recipe, machine.recipe[WheelOptions]
    # Stamps come before fingerprints, so that a change in between is noticed.
    stamps = compiler_stamps(machine, compiler)
    bazel_stamps = {} if bazel.download else {bazel.path: stamp_of(bazel.path)}
    toolchain = digest(machine.toolchain.fingerprint(compiler), machine.rocm_fingerprint if request.rocm_path else "")
    outside = _outside_inputs(machine, request, trees, trusted_folders(machine, request.rocm_path, compiler))
    is_native = "native" in f"{request.cpu_features} {request.options}"
    # These names are hashed too, so renaming one would rebuild every wheel.
    settings = {
        "options": " ".join([*_placeless_arguments(request), *options.build_command, options.wheel_dir]),
        "targets": ",".join(request.targets),
        "compiler, ROCm or image": toolchain,
        "Bazel": bazel.version,
        "rc files": digest(outside.files),
        "platform": digest(machine.toolchain.platform, resources.cpu_features() if is_native else None),
    }
    contents = {part: tree.digest_without(paths_not_in_compiled_wheels(part)) for part, tree in trees.items()}
    shared = (_VERSION, recipe.plugin_package, settings, contents)
    keys = {}
    for kind in request.kinds:
        # pjrt has no Python code, so one wheel serves every Python.
        python = "" if kind == WheelKind.PJRT else request.python_version
        keys[kind] = digest(kind, shared, python)
    if outside.unknowable:
        checks.append(never_reused(outside.unknowable[0]))
        keys = {kind: one_off_key() for kind in keys}
    elif reason := _why_last_build_was_not_kept(machine.home, keys.values()):
        checks.append(never_reused(reason))
    unwatched = unwatched_digest(machine.home, toolchain, settings["platform"], outside.unwatched)
    summary = outside.summary(bazel_stamps, stamps)
    return Keys(keys, settings | {"Python": request.python_version}, unwatched, summary)


def _why_last_build_was_not_kept(home: Home, keys: Iterable[str]) -> str:
    reasons = [Store(home).why_not_kept(key) for key in keys]
    return next((reason for reason in reasons if reason), "")


def unwatched_digest(home: Home, toolchain: str, platform: str, other_inputs: object) -> str:
    """Return a short name for all that Bazel would not see change. One whose results were spoiled is passed over."""
    parts = [toolchain, platform, other_inputs] if other_inputs else [toolchain, platform]
    name = digest(*parts)[:10]
    while spoiled_mark(home.build, name).exists():
        name = digest(name)[:10]
    return name


def _outside_inputs(
    machine: Machine, request: BuildRequest, trees: dict[str, Tree], trusted: list[str]
) -> OutsideInputs:
    recipe, options = machine.recipe, machine.recipe[WheelOptions]
    builder = next(iter(trees))
    safe = paths_not_in_compiled_wheels(builder)
    outside = OutsideInputs(trees[builder], request.layout.cwd, safe, trusted, has_mounts=has_mounts(recipe))
    command = options.build_command
    if command and belongs_to_system(command[0]):
        command = command[1:]
    outside.add_users_options(users_rc_files(machine), [*options.bazel_option, *options.bazel_startup_option, *command])
    outside.add_own_options([*build_arguments(request), *command])
    for part, tree in trees.items():
        outside.add_tree(tree, paths_not_in_compiled_wheels(part))
    return outside


def has_mounts(recipe: Recipe) -> bool:
    return bool(recipe.container) and any(word.startswith(_MOUNT_OPTIONS) for word in recipe.container_option)


def users_rc_files(machine: Machine) -> list[Path]:
    in_container = [machine.home.build / ".bazelrc"] if machine.recipe.container else []
    return [Path("/etc/bazel.bazelrc"), Path.home() / ".bazelrc", *in_container]


def compiler_stamps(machine: Machine, compiler: str) -> dict[str, str]:
    if not compiler or machine.recipe.container:
        return {}
    return {str(file): stamp_of(file) for file in (Path(compiler), *tools.compiler_files(compiler))}


def trusted_folders(machine: Machine, rocm_path: str, compiler: str) -> list[str]:
    """Return the folders that hold only Bazel's own things, or what the toolchain's fingerprint stands for."""
    folders = [machine.home.build / "tools", machine.home.build / "bazel"]
    if rocm_path and not belongs_to_system(rocm_path):
        folders.append(Path(rocm_path))
    if compiler:
        prefix = Path(compiler).resolve().parent.parent
        folders.append(prefix if prefix.match("/usr/lib/llvm*") else prefix / "lib/clang")
    return [os.path.realpath(folder) for folder in folders]


def _placeless_arguments(request: BuildRequest) -> list[str]:
    """Return build.py's arguments without places, and without what the key has by itself."""
    kinds = [WheelKind.PJRT] if request.has_plugin else [WheelKind.JAXLIB]
    return build_arguments(
        replace(request, kinds=kinds, python_version="", bazel="", output="", xla_path="", jax_path="", targets=[])
    )
