"""One call of build.py, which compiles jaxlib, the plugin or both."""

import os
from collections.abc import Mapping
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.remote_cache import remote_cache_options
from workbench.adapters.bazel.tuning import tuned_options, tuned_startup_options
from workbench.adapters.host import tools
from workbench.adapters.host.containers import labelled, mounted
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.adapters.store.wheels import Store
from workbench.adapters.upstream import gfx
from workbench.adapters.upstream.build_command import BuildRequest, build_arguments, release_variables, symbol_options
from workbench.adapters.upstream.layouts import (
    BAZEL_DIST,
    COPYING_LAYOUTS,
    Layout,
    lock_without_wheel_cli,
    probe_layout,
    rocm_package,
)
from workbench.adapters.upstream.workarounds import Situation, Workaround, workarounds_for
from workbench.base.checks import Check, error, warning
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.settings import SHELL_SAFE
from workbench.base.storage import digest
from workbench.base.vocabulary import PLUGIN_KINDS, Origin, StageName, WheelKind
from workbench.engine.planning.context import PlanContext
from workbench.engine.planning.derived_sources import applied, with_pin_patches, with_workarounds
from workbench.features.wheels.keys import Keys, compiled_keys
from workbench.features.wheels.model import PlannedWheel, WheelsPlan
from workbench.features.wheels.options import WheelOptions

# What a plan shows where there is no ROCm. Its checks then stop the run.
_USUAL_ROCM_PATH = "/opt/rocm"
_USUAL_ROCM_MAJOR = 7


def wheel_from_source(
    context: PlanContext, kind: WheelKind, package: str, layout: Layout, sources: dict[str, Source], key: str
) -> PlannedWheel:
    is_stored = context.reuse and Store(context.home).find_whole(key)
    origin = Origin.STORED if is_stored else Origin.BUILT
    return PlannedWheel(kind, origin, layout.name or "custom", sources, package, layout.version, key)


def describe_source(source: Source) -> str:
    name = Path(source.repo).name if source.repo.startswith("/") else source.repo
    return f"{name}@{source.label()}"


class CompiledBuild:
    """The first of `sources` is the builder, JAX or rocm-jax: it has build.py, and it pins the others."""

    def __init__(
        self,
        context: PlanContext,
        section: WheelsPlan,
        checks: list[Check],
        kinds: list[WheelKind],
        sources: Mapping[str, Source | None],
    ) -> None:
        self.context = context
        self.machine = context.machine
        self.recipe = context.recipe
        self.options = context.recipe[WheelOptions]
        self.section = section
        self.checks = checks
        self.kinds = kinds
        self.sources = {part: source for part, source in sources.items() if source}
        self.name = next(iter(self.sources))
        self.builder = self.sources[self.name]
        self.builder_tree = context.vault.tree(self.builder)
        self.layout = probe_layout(self.builder_tree.read)
        self.has_plugin = kinds != [WheelKind.JAXLIB]
        self.is_for_rocm = self.has_plugin and not self.recipe.plugin_package

    def plan(self) -> None:
        """Add its wheels to the section, and the build itself unless all of them are stored."""
        if self.layout.name is None and not self.options.build_command:
            message = f"{self.builder.repo} at {self.builder.commit[:10]} has no build layout that the workbench knows."
            raise BadInput(message, "Check that it is JAX. If so, give --build-command and --wheel-dir.")
        on_host = not self.recipe.container
        bazel = tools.find_bazel(self.context.home, self.layout.bazel_version, self.options.bazel, from_path=on_host)
        request = self._begin_request(bazel)
        compiler = self._choose_compiler(request)
        copies = self._own_copies(self._apply_workarounds(request))
        if "xla" in copies:
            request.xla_path = self._folder_of("xla")
        if "jax" in copies and self.name != "jax":
            request.jax_path = self._folder_of("jax")
        request.options += [*self._symbol_options(copies), *self.options.bazel_option]

        trees = {part: self.context.vault.tree(source) for part, source in copies.items()}
        keys = compiled_keys(self.machine, request, trees, compiler, bazel, self.checks)
        wheels = [self._wheel(kind, key) for kind, key in keys.by_kind.items()]
        self.section.wheels += wheels
        if self.is_for_rocm and "xla" in trees:
            self.context.needs.xla_targets = _supported_targets(trees["xla"])
        if missing := [wheel.kind for wheel in wheels if wheel.origin == Origin.BUILT]:
            self._note_needs(request, bazel)
            self.section.builds.append(self._build(request, missing, copies, keys))

    @property
    def _plugin_package(self) -> str:
        """The start of the plugin wheels' names, such as jax-rocm7."""
        if self.is_for_rocm:
            return rocm_package(self.layout.name, self.machine.rocm_major or _USUAL_ROCM_MAJOR)
        return self.recipe.plugin_package

    def _wheel(self, kind: WheelKind, key: str) -> PlannedWheel:
        package = f"{self._plugin_package}-{kind}" if kind in PLUGIN_KINDS else kind.value
        return wheel_from_source(self.context, kind, package, self.layout, self.sources, key)

    def _folder_of(self, part: str) -> str:
        """Return where a source is checked out. rocm-jax has copies of JAX and XLA apart from JAX's own."""
        return f"{self.section.slot}/{part}" if self.name == "jax" else f"{self.section.slot}/plugin-{part}"

    def _begin_request(self, bazel: tools.Bazel) -> BuildRequest:
        machine = self.machine
        output = f"{self.section.slot}/out-{self.name}"
        request = BuildRequest(self.layout, self.kinds, machine.environment.base.version, bazel.path, output)
        request.cpu_features = self.options.cpu_features
        request.startup_options = list(self.options.bazel_startup_option)
        if self.is_for_rocm:
            request.rocm_path = machine.rocm.path if machine.rocm else _USUAL_ROCM_PATH
            request.rocm_number = self._plugin_package.removeprefix("jax-rocm")
        if self.is_for_rocm or (self.has_plugin and self.recipe.gfx):
            request.targets = machine.targets
        return request

    def _choose_compiler(self, request: BuildRequest) -> str:
        """Tell the request its compiler, and return that one's path. It is empty where Bazel fetches its own."""
        named, toolchain = self.recipe.clang, self.machine.toolchain
        if (self.recipe.plugin_package or self.options.build_command) and not named:
            if toolchain.host_compiler:
                request.options.append(f"--repo_env=CC={toolchain.host_compiler}")
            return toolchain.host_compiler or ""
        if self.is_for_rocm and self.layout.hermetic_clang_for_rocm:
            if named:
                self.checks.append(warning("compiler", "This commit fetches its own clang, so --clang is not used."))
            return ""
        if not self.is_for_rocm and self.layout.hermetic_clang_for_cpu and not named:
            return ""
        request.clang = toolchain.clang.path if toolchain.clang else tools.UPSTREAM_CLANG
        return request.clang

    def _apply_workarounds(self, request: BuildRequest) -> list[Workaround]:
        """Return the workarounds that this build needs, and give the request those that are options."""
        workarounds = workarounds_for(self._situation(request))
        for workaround in workarounds:
            if workaround.bazel_option:
                request.options.append(workaround.bazel_option)
                self.checks.append(applied(workaround, workaround.bazel_option))
            elif workaround.guidance:
                message = f"The build may fail: {workaround.why}."
                self.checks.append(warning("workarounds", message, workaround.guidance))
        return workarounds

    def _situation(self, request: BuildRequest) -> Situation:
        machine = self.machine
        package = self._plugin_package
        if not self.has_plugin and self.recipe.loads_rocm_plugin and machine.rocm_major:
            # A jaxlib that is built by itself must still know the name of the plugin that comes from elsewhere.
            package = rocm_package(None, machine.rocm_major)
        situation = Situation(self.layout.version, package)
        if request.clang and machine.toolchain.clang and not self.recipe.plugin_package:
            situation.clang_major = machine.toolchain.clang.clang_major
            situation.bazelrc = self.builder_tree.read(os.path.join(self.layout.cwd, ".bazelrc")) or ""
        if self.is_for_rocm and machine.rocm and not machine.rocm.in_image and not machine.rocm_choice.is_pending:
            situation.rocm_has = machine.rocm.has
        return situation

    def _own_copies(self, workarounds: list[Workaround]) -> dict[str, Source]:
        """Return the sources to check out, with all that goes on top. A pin that is not among them is left to Bazel."""
        vault = self.context.vault
        copies = {}
        for part, source in self.sources.items():
            if part != self.name and source.tree:
                source = with_pin_patches(vault, source, self.builder, part, self.checks)
            source = with_workarounds(vault, source, part, workarounds, self.checks)
            if source.tree:
                copies[part] = source
        return copies

    def _symbol_options(self, copies: Mapping[str, Source]) -> list[str]:
        if not self.options.symbols:
            return []
        folders = {part: self._folder_for_symbols(part) for part in copies}
        workspace = os.path.normpath(os.path.join(folders.pop(self.name), self.layout.cwd))
        return symbol_options(self.options.symbols, workspace, folders)

    def _folder_for_symbols(self, part: str) -> str:
        """Return the user's own checkout if there is one, so that a debugger shows their files, and else our copy."""
        path, our_copy = self.sources[part].path, self._folder_of(part)
        if not path or not os.path.exists(f"{path}/.git"):
            return our_copy
        if SHELL_SAFE.fullmatch(path) and not set(path) & set(",=@"):
            return path
        message = f"build.py can't pass on the path {path}, so the symbols name our copy, {our_copy}."
        self.checks.append(warning("symbols", message))
        return our_copy

    def _note_needs(self, request: BuildRequest, bazel: tools.Bazel) -> None:
        needs, layout = self.context.needs, self.layout
        needs.bazels[layout.bazel_version] = bazel
        needs.python_versions = layout.python_versions or needs.python_versions
        if self.is_for_rocm:
            needs.builds_for_rocm = True
            needs.patchelf |= layout.needs_patchelf
        if self.recipe.plugin_package:
            needs.host_compiler = True
        else:
            needs.large_build = True
            needs.clang |= bool(request.clang)
        if lock := lock_without_wheel_cli(self.builder_tree.read, layout, request.python_version):
            message = f"Packaging imports wheel.cli, and {lock} pins a release of wheel that no longer has it."
            self.checks.append(error("wheel-tool", message, "Pin wheel below 0.46 there, or use a newer rocm-jax"))

    def _build(self, request: BuildRequest, missing: list[WheelKind], copies: dict[str, Source], keys: Keys) -> Build:
        request.commit = self.builder.commit
        request.kinds = list(missing)
        if missing == [WheelKind.JAXLIB] and self.has_plugin:
            # Asked for jaxlib alone, build.py would drop the ROCm flags and Bazel would start over.
            request.kinds.append(WheelKind.PJRT)
        # Bazel misses an upgrade in place, and a new output base sets its repositories up afresh.
        output_base = f"{self.section.slot}/bazel-{self.name}-{keys.toolchain}"
        self._tune_bazel(request, output_base, keys.toolchain)
        cwd = os.path.normpath(os.path.join(self._folder_of(self.name), self.layout.cwd))
        made_from = {part: describe_source(source) for part, source in self.sources.items()}
        made_from["targets"] = ",".join(request.targets)
        made_from["python"] = request.python_version
        kept_wheels = self._folders_that_keep_wheels(cwd)
        return Build(
            self.name,
            missing,
            checkouts={self._folder_of(part): source for part, source in copies.items()},
            step=self._step(request, cwd),
            outputs=[request.output, *kept_wheels],
            may_hold_stale_wheels=bool(kept_wheels),
            output_base=output_base,
            settings=keys.settings,
            made_from=made_from,
            outside=keys.outside,
        )

    def _folders_that_keep_wheels(self, cwd: str) -> list[str]:
        """Return where the build may leave its wheels beside those of earlier builds."""
        if self.options.build_command:
            return [os.path.join(cwd, self.options.wheel_dir)] if self.options.wheel_dir else []
        return [os.path.join(cwd, BAZEL_DIST)] if self.layout.name in COPYING_LAYOUTS else []

    def _tune_bazel(self, request: BuildRequest, output_base: str, toolchain: str) -> None:
        """Put our options before the user's, so that theirs win."""
        home, machine = self.context.home, self.machine
        options = tuned_options(home.build, toolchain, self.options.jobs)
        options += remote_cache_options(home, self.checks, try_it=not machine.is_login_node)
        if self.recipe.container:
            # A container has no terminal, without which Bazel would show no progress.
            options += ["--curses=yes", "--color=yes"]
        request.options = options + request.options
        request.startup_options = tuned_startup_options(home.build, output_base) + request.startup_options
        links = machine.toolchain.programs_off_build_path()
        if home.settings.remote_cache and links and not machine.image:
            message = f"{' and '.join(links)} is not in /usr/bin, so your PATH and cache keys are yours alone."
            self.checks.append(warning("remote-cache", message, "Install it for the whole machine"))

    def _step(self, request: BuildRequest, cwd: str) -> Step:
        machine, toolchain = self.machine, self.machine.toolchain
        path = toolchain.build_path
        if toolchain.programs_off_build_path():
            path = f"{self.section.slot}/bin:{path}"
        variables = {"PATH": path, "LANG": "C.UTF-8", **release_variables(self.layout)}
        if request.rocm_path and machine.rocm:
            variables.update(machine.rocm.variables(path))
        container = machine.container
        if container:
            container = labelled(container, digest(self.section.slot))
            if self.options.bazel:
                container = mounted(container, request.bazel, read_only=True)
            variables["COLUMNS"] = "240"
        return Step(StageName.BUILD, cwd, self._argv(request), variables, isolated=True, container=container)

    def _argv(self, request: BuildRequest) -> list[str]:
        python = self.machine.toolchain.build_python
        if self.options.build_command:
            return _filled_in(self.options.build_command, request, python)
        return [python, *build_arguments(request)]


def _supported_targets(xla: Tree) -> list[str]:
    for path in gfx.XLA_SUPPORT_FILES:
        if targets := gfx.supported_in_source(xla.read(path) or ""):
            return targets
    return []


def _filled_in(command: list[str], request: BuildRequest, python: str) -> list[str]:
    """Return the user's own build command with its placeholders replaced."""
    if request.xla_path and not any("{xla}" in word for word in command):
        raise BadInput("The build command would not use the chosen XLA.", "Put {xla} where its path belongs.")
    values = {
        "{python}": python,
        "{python_version}": request.python_version,
        "{bazel}": request.bazel,
        "{output}": request.output,
        "{xla}": request.xla_path,
        "{gfx}": ",".join(request.targets),
        "{rocm}": request.rocm_path,
    }
    for placeholder, value in values.items():
        command = [word.replace(placeholder, value) for word in command]
    return command
