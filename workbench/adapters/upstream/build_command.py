"""The build.py command for each layout."""

from dataclasses import dataclass, field

from workbench.adapters.upstream.layouts import COPYING_LAYOUTS, PLUGIN_REPO, ROCM_RC, Layout
from workbench.base.vocabulary import WheelKind

_WHEEL_NAMES = {"jaxlib": "jaxlib", "plugin": "jax-rocm-plugin", "pjrt": "jax-rocm-pjrt"}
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


def build_arguments(request: BuildRequest) -> list[str]:
    """What follows `python`. Always `--flag=value`, since argparse takes a separate `--jobs=4` for a flag."""
    name = request.layout.name
    startup = [f"--bazelrc={ROCM_RC}"] if name == "rocm-rc" and request.has_plugin else []
    flags = {
        "python_version": request.python_version,
        "bazel_path": request.bazel,
        "output_path": request.output,
        "target_cpu_features": request.cpu_features,
        "use_clang": "true" if name == "flags" and request.clang else "",
        "clang_path": request.clang,
        "local_xla_path": "" if name in ("flags", PLUGIN_REPO) else request.xla_path,
    }
    if request.has_plugin and name != "rocm-rc":
        flags |= {"rocm_path": request.rocm_path, "rocm_amdgpu_targets": ",".join(request.targets)}
        if name != "rule":
            flags["gpu_plugin_rocm_version" if name == "flags" else "rocm_version"] = request.rocm_number
    return [
        "build/build.py",
        *_wheel_selection(request),
        *(f"--{flag}={value}" for flag, value in flags.items() if value),
        *(f"--bazel_startup_options={option}" for option in (*startup, *request.startup_options)),
        *(f"--bazel_options={option}" for option in _bazel_options(request)),
    ]


def release_variables(layout: Layout) -> dict[str, str]:
    return {} if layout.name in COPYING_LAYOUTS else {"JAXLIB_RELEASE": "1"}


def symbol_options(folders: list[str], workspace: str, repositories: dict[str, str]) -> list[str]:
    """The paths in the symbols lead to `workspace`, and to each of the other repositories, by its Bazel name."""
    if not folders:
        return []
    places = {"/proc/self/cwd": workspace}
    # Bazel's modules add a sign to a repository's folder.
    places |= {f"external/{name}{sign}/": f"{path}/" for name, path in repositories.items() for sign in ("", "~", "+")}
    flags = [
        "-g3" if "all" in folders else "-g",
        *(f"-fdebug-prefix-map={built}={real}" for built, real in places.items()),
    ]
    if "all" in folders:
        return ["--strip=never", *(f"--copt={flag}" for flag in flags)]
    chosen = [part for folder in folders for part in SYMBOL_PRESETS.get(folder, [folder])]
    patterns = ",".join(folder.strip("/") + "/" for folder in chosen)
    return ["--strip=never", f"--per_file_copt={patterns}@{','.join(flags)}"]


def _wheel_selection(request: BuildRequest) -> list[str]:
    kinds = request.kinds
    if request.layout.name != "flags":
        return ["build", "--wheels=" + ",".join(_WHEEL_NAMES[kind] for kind in kinds)]
    if not request.has_plugin:
        return []
    if WheelKind.JAXLIB in kinds:
        return ["--enable_rocm", "--build_gpu_plugin=true"]
    switches = {"plugin": "--build_gpu_kernel_plugin=rocm", "pjrt": "--build_gpu_pjrt_plugin=true"}
    return ["--enable_rocm", *(switches[kind] for kind in kinds)]


def _bazel_options(request: BuildRequest) -> list[str]:
    options = [*_layout_options(request), *request.options]
    if request.layout.name != "rocm-rc" or not request.has_plugin:
        return options
    # The last value wins, and a --config of the user's brings the rc file's own list of targets with it.
    targets = f"{_TARGETS_OPTION}={','.join(request.targets)}"
    may_be_reset = any(option.startswith(("--config", _TARGETS_OPTION)) for option in request.options)
    if request.targets and may_be_reset:
        options.remove(targets)
        options.append(targets)
    return options


def _layout_options(request: BuildRequest) -> list[str]:
    name, options = request.layout.name, []
    if name == "rocm-rc" and request.has_plugin:
        # The config resets the targets and the compiler, so ours must come after it.
        options.append("--config=rocm_release_wheel")
        settings = {
            _TARGETS_OPTION: ",".join(request.targets),
            "--repo_env=ROCM_PATH": request.rocm_path,
            "--action_env=CLANG_COMPILER_PATH": request.clang,
        }
        options += [f"{option}={value}" for option, value in settings.items() if value]
    if name in COPYING_LAYOUTS:
        options.append("--repo_env=ML_WHEEL_TYPE=release")
        if request.layout.takes_git_hash and request.commit:
            options.append(f"--//jaxlib/tools:jaxlib_git_hash={request.commit}")
    if request.xla_path and name in ("flags", PLUGIN_REPO):
        # With --local_xla_path, rocm-jax would record the pinned commit in the wheel.
        options.append(f"--override_repository=xla={request.xla_path}")
    if request.xla_path and not request.layout.bazel_version.startswith(("5.", "6.")):
        # With bzlmod on, Bazel ignores the repository override without a word.
        options.append(f"--override_module=xla={request.xla_path}")
    if request.jax_path:
        options.append(f"--override_repository=jax={request.jax_path}")
    return options
