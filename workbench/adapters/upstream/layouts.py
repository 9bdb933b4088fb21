"""How a commit builds its wheels, found by reading its files and never guessed from its version."""

import re

import msgspec

from workbench.adapters.upstream import bzlmod
from workbench.adapters.upstream.bzlmod import Read
from workbench.adapters.upstream.pins import PLUGIN_DIR

ROCM_RC = "build/rocm/rocm.bazelrc"
PLUGIN_REPO = "plugin-repo"
# Here Bazel leaves the wheels in its own output tree, and build.py copies whatever matches a loose pattern.
COPYING_LAYOUTS = ("rule", "rocm-rc")
BAZEL_DIST = "bazel-bin/jaxlib/tools/dist"
# Ignored by git, so never in a snapshot, and yet part of a build in the user's own checkout.
IGNORED_BUILD_FILES = (".bazelrc.user", f"{PLUGIN_DIR}.bazelrc.user")


class Layout(msgspec.Struct, frozen=True):
    """What a commit's own files say about building it. `name` is None for a layout that we do not know."""

    name: str | None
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
    cwd = PLUGIN_DIR if read(f"{PLUGIN_DIR}build/build.py") is not None else ""
    script = read(f"{cwd}build/build.py") or ""
    name = PLUGIN_REPO if cwd else _layout_name(script, read)
    version_file = read(f"{cwd}pjrt/python/version.py" if cwd else "jax/version.py") or ""
    refuses = "This repo is not used for building" in script
    too_old = name == "flags" and "gpu_plugin_rocm_version" not in script
    return Layout(
        name=name,
        cwd=cwd.rstrip("/"),
        version=_assigned("_version", version_file),
        bazel_version=(read(f"{cwd}.bazelversion") or "").strip().partition("\n")[0],
        python_versions=_python_versions(read, cwd),
        builds_rocm_wheels=not refuses and not too_old,
        hermetic_clang_for_rocm=name == "rocm-rc" and "rocm_clang_hermetic" in (read(ROCM_RC) or ""),
        hermetic_clang_for_cpu="clang_local =" in script,
        takes_git_hash='name = "jaxlib_git_hash"' in (read("jaxlib/tools/BUILD.bazel") or ""),
        needs_patchelf=bool(cwd) or "patchelf" in (read("jaxlib/tools/build_gpu_plugin_wheel.py") or ""),
        minimum_jaxlib=_assigned("_minimum_jaxlib_version", version_file),
    )


def _layout_name(script: str, read: Read) -> str | None:
    if "add_subparsers" not in script:
        return "flags" if "--bazel_options" in script else None
    if '//jaxlib/tools:build_wheel"' in script:
        return "run"
    if re.search(r"^(build|common):rocm ", read(".bazelrc") or "", re.MULTILINE):
        return "rule"
    return "rocm-rc" if read(ROCM_RC) is not None else None


def _python_versions(read: Read, root: str) -> list[str]:
    """Return the Pythons that the commit can be built for, or none where it does not say."""
    if bzlmod.uses_bzlmod(read, root) and (versions := _module_pythons(read, root)):
        return versions
    return re.findall(r'"(3\.\d+(?:-ft)?)"\s*:\s*"(?:@\w*)?//', read(f"{root}WORKSPACE") or "")


def _module_pythons(read: Read, root: str) -> list[str]:
    try:
        calls = bzlmod.module_calls(read, root)
    except bzlmod.UnreadableModule:
        return []
    named = [re.match(r"3\.\d+", call.text("python_version")) for call in calls if call.function == "toolchain"]
    versions = list(dict.fromkeys(found[0] for found in named if found))
    # A free-threaded Python has no toolchain of its own, only a lock file.
    free_threaded = [f"{version}-ft" for version in versions]
    return versions + [version for version in free_threaded if read(_lock_file(root, version)) is not None]


def _lock_file(root: str, python_version: str) -> str:
    return f"{root}build/requirements_lock_{re.sub(r'[.-]', '_', python_version)}.txt"


def downloads_its_own_hipcc(read: Read) -> bool:
    """Return whether GPU code is compiled by a ROCm that rules_ml_toolchain downloads, whatever ROCM_PATH says."""
    module = read(bzlmod.MODULE_FILE) or ""
    has_rocm_toolchain = re.search(r"@rules_ml_toolchain//cc:\w+_rocm", module) is not None
    return bzlmod.uses_bzlmod(read) and has_rocm_toolchain and "config_rocm_hipcc" not in module


def _assigned(name: str, source: str) -> str:
    found = re.search(rf"""^{name}\s*=\s*["'](\d+(?:\.\d+)*)["']""", source, re.MULTILINE)
    return found[1] if found else ""


def rocm_package(layout_name: str | None, rocm_major: int) -> str:
    """What the plugin and pjrt wheels' names start with."""
    # Older loaders look for jax_rocm60_plugin alone, whichever ROCm it was built for.
    is_fixed = layout_name in ("flags", "run", "rule")
    return "jax-rocm60" if is_fixed or rocm_major == 6 else f"jax-rocm{rocm_major}"


def lock_without_wheel_cli(read: Read, layout: Layout, python_version: str) -> str | None:
    """The lock file, if it pins a wheel package from 0.46 on while build.py's packaging needs wheel.cli."""
    root = f"{layout.cwd}/" if layout.cwd else ""
    scripts = ("jaxlib/tools/build_utils.py", "pjrt/tools/build_utils.py")
    if not any("wheel.cli" in (read(root + script) or "") for script in scripts):
        return None
    lock = _lock_file(root, python_version)
    pinned = re.search(r"^wheel==(\d+)\.(\d+)", read(lock) or "", re.MULTILINE)
    return lock if pinned and (int(pinned[1]), int(pinned[2])) >= (0, 46) else None
