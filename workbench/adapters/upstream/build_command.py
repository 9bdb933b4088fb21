"""The build.py command for each layout."""

from dataclasses import dataclass, field

from workbench.adapters.upstream.layouts import COPYING_LAYOUTS, ROCM_RC, Layout, LayoutName
from workbench.base.vocabulary import WheelKind

_WHEEL_NAMES = {WheelKind.JAXLIB: "jaxlib", WheelKind.PLUGIN: "jax-rocm-plugin", WheelKind.PJRT: "jax-rocm-pjrt"}
# How the `flags` layout asks for one of the plugin's wheels without jaxlib.
_WHEEL_FLAGS = {WheelKind.PLUGIN: "--build_gpu_kernel_plugin=rocm", WheelKind.PJRT: "--build_gpu_pjrt_plugin=true"}
# In these layouts our XLA goes to Bazel directly. With --local_xla_path, rocm-jax would record the pinned commit.
_WITHOUT_LOCAL_XLA_PATH = (LayoutName.FLAGS, LayoutName.PLUGIN_REPO)
_TARGETS_OPTION = "--repo_env=TF_ROCM_AMDGPU_TARGETS"
# Upstream's own preset has only xla/pjrt and xla/python, and so leaves out the GPU compiler and runtime.
SYMBOL_PRESETS = {
    "gpu": ["xla/service/gpu", "xla/backends/gpu", "xla/codegen", "xla/stream_executor", "xla/pjrt", "jaxlib/gpu"],
}


@dataclass
class BuildRequest:
    """One call of build.py. Empty values are left to upstream's defaults."""

    layout: Layout
    kinds: list[WheelKind]
    python_version: str
    bazel: str
    output: str
    commit: str = ""
    targets: list[str] = field(default_factory=list)
    rocm_path: str = ""
    rocm_number: str = ""
    clang: str = ""
    xla_path: str = ""
    jax_path: str = ""
    cpu_features: str = "release"
    options: list[str] = field(default_factory=list)
    startup_options: list[str] = field(default_factory=list)

    @property
    def has_plugin(self) -> bool:
        return self.kinds != [WheelKind.JAXLIB]

    @property
    def uses_rocm_rc(self) -> bool:
        """Whether ROCm is set up by Bazel options and the ROCm rc file, and not by flags of build.py."""
        return self.has_plugin and self.layout.name == LayoutName.ROCM_RC


def build_arguments(request: BuildRequest) -> list[str]:
    """Return the arguments of `python`. Each is `--flag=value`, since argparse takes a lone `--jobs=4` for a flag."""
    arguments = ["build/build.py", *_wheel_selection(request)]
    arguments += [f"--{flag}={value}" for flag, value in _script_flags(request).items() if value]
    if request.uses_rocm_rc:
        arguments.append(f"--bazel_startup_options=--bazelrc={ROCM_RC}")
    arguments += [f"--bazel_startup_options={option}" for option in request.startup_options]
    arguments += [f"--bazel_options={option}" for option in _bazel_options(request)]
    return arguments


def release_variables(layout: Layout) -> dict[str, str]:
    """Return the variables that give the wheels a release's version. Newer layouts take a Bazel option for that."""
    if layout.name in COPYING_LAYOUTS:
        return {}
    return {"JAXLIB_RELEASE": "1"}


def symbol_options(folders: list[str], workspace: str, repositories: dict[str, str]) -> list[str]:
    """Return the Bazel options that compile `folders` with debug symbols. A folder may be a preset, or `all`.

    The paths in the symbols lead to `workspace`, and to the folder that `repositories` gives for a Bazel repository.
    """
    if not folders:
        return []
    prefix_maps = [f"-fdebug-prefix-map=/proc/self/cwd={workspace}"]
    for name, path in repositories.items():
        # With Bzlmod, a repository's folder ends in ~ under Bazel 7, and in + under Bazel 8.
        for suffix in ("", "~", "+"):
            prefix_maps.append(f"-fdebug-prefix-map=external/{name}{suffix}/={path}/")
    if "all" in folders:
        copts = [f"--copt={flag}" for flag in ("-g3", *prefix_maps)]
        return ["--strip=never", *copts]
    expanded = []
    for folder in folders:
        expanded += SYMBOL_PRESETS.get(folder, [folder])
    patterns = ",".join(folder.strip("/") + "/" for folder in expanded)
    flags = ",".join(["-g", *prefix_maps])
    return ["--strip=never", f"--per_file_copt={patterns}@{flags}"]


def _wheel_selection(request: BuildRequest) -> list[str]:
    """Return the arguments that say which wheels to build."""
    if request.layout.name != LayoutName.FLAGS:
        wheels = ",".join(_WHEEL_NAMES[kind] for kind in request.kinds)
        return ["build", f"--wheels={wheels}"]
    if not request.has_plugin:
        return []
    if WheelKind.JAXLIB in request.kinds:
        return ["--enable_rocm", "--build_gpu_plugin=true"]
    return ["--enable_rocm"] + [_WHEEL_FLAGS[kind] for kind in request.kinds]


def _script_flags(request: BuildRequest) -> dict[str, str]:
    """Return build.py's own flags with their values, of which some may be empty."""
    layout = request.layout.name
    flags = {
        "python_version": request.python_version,
        "bazel_path": request.bazel,
        "output_path": request.output,
        "target_cpu_features": request.cpu_features,
    }
    if layout == LayoutName.FLAGS and request.clang:
        flags["use_clang"] = "true"
    flags["clang_path"] = request.clang
    if layout not in _WITHOUT_LOCAL_XLA_PATH:
        flags["local_xla_path"] = request.xla_path
    if request.has_plugin and not request.uses_rocm_rc:
        flags["rocm_path"] = request.rocm_path
        flags["rocm_amdgpu_targets"] = ",".join(request.targets)
        if layout == LayoutName.FLAGS:
            flags["gpu_plugin_rocm_version"] = request.rocm_number
        elif layout != LayoutName.RULE:
            flags["rocm_version"] = request.rocm_number
    return flags


def _bazel_options(request: BuildRequest) -> list[str]:
    options = [*_rocm_options(request), *_release_options(request), *_override_options(request), *request.options]
    # The last value wins, and a --config of the user's brings the rc file's own list of targets with it.
    may_reset_targets = any(option.startswith(("--config", _TARGETS_OPTION)) for option in request.options)
    if request.uses_rocm_rc and request.targets and may_reset_targets:
        options.remove(_targets_option(request))
        options.append(_targets_option(request))
    return options


def _targets_option(request: BuildRequest) -> str:
    return f"{_TARGETS_OPTION}={','.join(request.targets)}"


def _rocm_options(request: BuildRequest) -> list[str]:
    if not request.uses_rocm_rc:
        return []
    # This config resets the targets and the compiler, so ours must come after it.
    options = ["--config=rocm_release_wheel"]
    if request.targets:
        options.append(_targets_option(request))
    if request.rocm_path:
        options.append(f"--repo_env=ROCM_PATH={request.rocm_path}")
    if request.clang:
        options.append(f"--action_env=CLANG_COMPILER_PATH={request.clang}")
    return options


def _release_options(request: BuildRequest) -> list[str]:
    """Return the options that give the wheels a release's version and their commit."""
    if request.layout.name not in COPYING_LAYOUTS:
        return []
    options = ["--repo_env=ML_WHEEL_TYPE=release"]
    if request.layout.takes_git_hash and request.commit:
        options.append(f"--//jaxlib/tools:jaxlib_git_hash={request.commit}")
    return options


def _override_options(request: BuildRequest) -> list[str]:
    """Return the options that put our XLA and JAX in place of the pinned ones."""
    options = []
    if request.xla_path:
        if request.layout.name in _WITHOUT_LOCAL_XLA_PATH:
            options.append(f"--override_repository=xla={request.xla_path}")
        if not request.layout.bazel_version.startswith(("5.", "6.")):
            # With Bzlmod on, Bazel ignores the repository override without a word.
            options.append(f"--override_module=xla={request.xla_path}")
    if request.jax_path:
        options.append(f"--override_repository=jax={request.jax_path}")
    return options
