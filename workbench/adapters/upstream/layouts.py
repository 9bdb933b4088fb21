"""How a commit builds its wheels, found by reading its files and never guessed from its version."""

import re
from enum import StrEnum

import msgspec

from workbench.adapters.upstream import bzlmod
from workbench.adapters.upstream.bzlmod import Read
from workbench.adapters.upstream.pins import PLUGIN_DIR


class LayoutName(StrEnum):
    """The ways in which upstream has built its wheels. JAX's own come first, from the oldest to the newest."""

    # build.py has no subcommands, and takes flags such as --enable_rocm.
    FLAGS = "flags"
    # `build.py build` calls `bazel run` on a script that packs the wheel.
    RUN = "run"
    # A Bazel rule makes the wheel.
    RULE = "rule"
    # A Bazel rule makes the wheel, and ROCm's options are in an rc file of their own.
    ROCM_RC = "rocm-rc"
    # ROCm/rocm-jax, which builds only the plugin's two wheels.
    PLUGIN_REPO = "plugin-repo"


# What people read for each layout.
LAYOUT_LABELS: dict[str, str] = {
    LayoutName.FLAGS: "build.py with flags, as before its subcommands",
    LayoutName.RUN: "build.py, which packs wheels with bazel run",
    LayoutName.RULE: "build.py, with Bazel's wheel rules",
    LayoutName.ROCM_RC: "build.py, with build/rocm/rocm.bazelrc",
    LayoutName.PLUGIN_REPO: "the build.py of ROCm/rocm-jax",
}


ROCM_RC = "build/rocm/rocm.bazelrc"
# In these layouts Bazel leaves the wheels in its own output tree, and build.py copies whatever matches a loose pattern.
COPYING_LAYOUTS = (LayoutName.RULE, LayoutName.ROCM_RC)
BAZEL_DIST = "bazel-bin/jaxlib/tools/dist"
# Git ignores these files, so no snapshot has them, and yet they are part of a build in the user's own checkout.
IGNORED_BUILD_FILES = (".bazelrc.user", f"{PLUGIN_DIR}.bazelrc.user")
_FIRST_WHEEL_WITHOUT_CLI = (0, 46)
# What `probe_layout` reads in a JAX checkout.
LAYOUT_FILES = (
    ".bazelrc",
    ".bazelversion",
    "MODULE.bazel",
    "WORKSPACE",
    "build/build.py",
    ROCM_RC,
    "jax/version.py",
    "jaxlib/tools/BUILD.bazel",
    "jaxlib/tools/build_gpu_plugin_wheel.py",
)


class Layout(msgspec.Struct, frozen=True):
    """What a commit's own files say about building it. `name` is None for a layout that we do not know."""

    name: LayoutName | None
    cwd: str
    version: str
    bazel_version: str
    python_versions: list[str]
    builds_rocm_wheels: bool
    hermetic_clang_for_rocm: bool
    hermetic_clang_for_cpu: bool
    takes_git_hash: bool
    needs_patchelf: bool
    minimum_jaxlib: str


def probe_layout(read: Read) -> Layout:
    """Return the layout of the commit whose files `read` gives."""

    def text_of(path: str) -> str:
        return read(path) or ""

    name = _layout_name(read)
    is_plugin_repo = name == LayoutName.PLUGIN_REPO
    root = PLUGIN_DIR if is_plugin_repo else ""
    script = text_of(f"{root}build/build.py")
    version_file = text_of(f"{root}pjrt/python/version.py" if is_plugin_repo else "jax/version.py")
    return Layout(
        name=name,
        cwd=root.rstrip("/"),
        version=_assigned_version("_version", version_file),
        bazel_version=text_of(f"{root}.bazelversion").strip().partition("\n")[0],
        python_versions=_python_versions(read, root),
        builds_rocm_wheels=_builds_rocm_wheels(name, script),
        hermetic_clang_for_rocm=name == LayoutName.ROCM_RC and "rocm_clang_hermetic" in text_of(ROCM_RC),
        hermetic_clang_for_cpu="clang_local =" in script,
        takes_git_hash='name = "jaxlib_git_hash"' in text_of("jaxlib/tools/BUILD.bazel"),
        needs_patchelf=is_plugin_repo or "patchelf" in text_of("jaxlib/tools/build_gpu_plugin_wheel.py"),
        minimum_jaxlib=_assigned_version("_minimum_jaxlib_version", version_file),
    )


def _layout_name(read: Read) -> LayoutName | None:
    if read(f"{PLUGIN_DIR}build/build.py") is not None:
        return LayoutName.PLUGIN_REPO
    script = read("build/build.py") or ""
    if "add_subparsers" not in script:
        return LayoutName.FLAGS if "--bazel_options" in script else None
    if '//jaxlib/tools:build_wheel"' in script:
        return LayoutName.RUN
    if re.search(r"^(build|common):rocm ", read(".bazelrc") or "", re.MULTILINE):
        return LayoutName.RULE
    if read(ROCM_RC) is not None:
        return LayoutName.ROCM_RC
    return None


def _builds_rocm_wheels(name: LayoutName | None, script: str) -> bool:
    if "This repo is not used for building" in script:
        return False
    predates_rocm_plugin = name == LayoutName.FLAGS and "gpu_plugin_rocm_version" not in script
    return not predates_rocm_plugin


def _python_versions(read: Read, root: str) -> list[str]:
    """Return the Pythons that the commit can be built for, or none where it does not say."""
    if bzlmod.uses_bzlmod(read, root) and (versions := _module_pythons(read, root)):
        return versions
    # WORKSPACE maps each version to the label of its lock file.
    return re.findall(r'"(3\.\d+(?:-ft)?)"\s*:\s*"(?:@\w*)?//', read(f"{root}WORKSPACE") or "")


def _module_pythons(read: Read, root: str) -> list[str]:
    """Return the Pythons for which MODULE.bazel has a toolchain."""
    try:
        calls = bzlmod.module_calls(read, root)
    except bzlmod.UnreadableModule:
        return []
    versions = []
    for call in calls:
        version = re.match(r"3\.\d+", call.text("python_version"))
        if call.function == "toolchain" and version and version[0] not in versions:
            versions.append(version[0])
    # A free-threaded Python has no toolchain of its own, only a lock file.
    free_threaded = [f"{version}-ft" for version in versions]
    return versions + [version for version in free_threaded if read(_lock_file(root, version)) is not None]


def _lock_file(root: str, python_version: str) -> str:
    suffix = re.sub(r"[.-]", "_", python_version)
    return f"{root}build/requirements_lock_{suffix}.txt"


def downloads_its_own_hipcc(read: Read) -> bool:
    """Return whether GPU code is compiled by a ROCm that rules_ml_toolchain downloads, whatever ROCM_PATH says."""
    module = read(bzlmod.MODULE_FILE) or ""
    has_rocm_toolchain = re.search(r"@rules_ml_toolchain//cc:\w+_rocm", module) is not None
    return bzlmod.uses_bzlmod(read) and has_rocm_toolchain and "config_rocm_hipcc" not in module


def _assigned_version(variable: str, python_source: str) -> str:
    """Return the version that the source assigns to `variable`, or an empty string."""
    found = re.search(rf"""^{variable}\s*=\s*["'](\d+(?:\.\d+)*)["']""", python_source, re.MULTILINE)
    return found[1] if found else ""


def rocm_package(layout_name: LayoutName | None, rocm_major: int) -> str:
    """Return what the names of the plugin and pjrt wheels start with."""
    # Older loaders look for jax_rocm60_plugin alone, whichever ROCm it was built for.
    has_fixed_name = layout_name in (LayoutName.FLAGS, LayoutName.RUN, LayoutName.RULE)
    if has_fixed_name or rocm_major == 6:
        return "jax-rocm60"
    return f"jax-rocm{rocm_major}"


def lock_without_wheel_cli(read: Read, layout: Layout, python_version: str) -> str | None:
    """Return the lock file if it pins a `wheel` package that lacks wheel.cli, while the commit's build needs that."""
    root = f"{layout.cwd}/" if layout.cwd else ""
    scripts = [read(root + path) or "" for path in ("jaxlib/tools/build_utils.py", "pjrt/tools/build_utils.py")]
    if not any("wheel.cli" in script for script in scripts):
        return None
    lock_file = _lock_file(root, python_version)
    pinned = re.search(r"^wheel==(\d+)\.(\d+)", read(lock_file) or "", re.MULTILINE)
    if pinned is None:
        return None
    version = (int(pinned[1]), int(pinned[2]))
    return lock_file if version >= _FIRST_WHEEL_WITHOUT_CLI else None
