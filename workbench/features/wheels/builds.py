"""The commands that build wheels."""

import os
import shutil
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.remote_cache import remote_cache_options
from workbench.adapters.host import resources, tools
from workbench.adapters.host.containers import labelled, mounted
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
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
from workbench.engine.planning.derived_sources import applied, with_pin_patches, with_workarounds
from workbench.engine.planning.machine import Machine, Needs
from workbench.engine.records.plan import Resolved
from workbench.features.wheels.choice import built_kinds
from workbench.features.wheels.keys import compiled_keys, jax_wheel_key
from workbench.features.wheels.model import PlannedWheel
from workbench.features.wheels.options import WheelOptions

_USUAL_ROCM = ("/opt/rocm", 7)


class BuildPlanner:
    """Fills `wheels`, `builds`, `needs` and `checks` for the wheels that come from source."""

    def __init__(self, machine: Machine, vault: Vault, resolved: Resolved, needs: Needs, *, reuse: bool) -> None:
        self.machine = machine
        self.recipe = machine.recipe
        self.vault = vault
        self.resolved = resolved
        self.needs = needs
        self.kinds = built_kinds(self.recipe)
        self.wheels: list[PlannedWheel] = []
        self.builds: list[Build] = []
        self.checks: list[Check] = []
        self._store = Store(machine.home)
        self._reuse = reuse
        self._plugin_kinds = [kind for kind in self.kinds if kind in PLUGIN_KINDS]
        # Builds whose flags differ get folders of their own, so that they do not cool each other's Bazel.
        usual = "cpu" if not self._plugin_kinds else "rocm-jax" if resolved.plugin_repo else "rocm"
        self.slot = machine.home.build / "slots" / (self.recipe.plugin_package or usual)

    def plan(self) -> None:
        resolved = self.resolved
        for option in (
            *self.recipe[WheelOptions].bazel_option,
            *self.recipe[WheelOptions].bazel_startup_option,
            *self.recipe[WheelOptions].symbols,
        ):
            if not SHELL_SAFE.fullmatch(option):
                fix = "Write it as --flag=value without spaces or shell characters, or put it in ~/.bazelrc."
                raise BadInput(f"build.py hands options to a shell unquoted, which would break '{option}'.", fix)
        in_jax: list[WheelKind] = [
            kind for kind in self.kinds if kind != WheelKind.JAX and not (resolved.plugin_repo and kind in PLUGIN_KINDS)
        ]
        if resolved.jax and resolved.jax.tree:
            if WheelKind.JAX in self.kinds:
                self._plan_jax_wheel(resolved.jax)
            if not self._layout(resolved.jax).builds_rocm_wheels and not self.recipe[WheelOptions].build_command:
                in_jax = [kind for kind in in_jax if kind == WheelKind.JAXLIB]
            if in_jax:
                self._plan_compiled("jax", in_jax, resolved.jax, resolved.xla)
        if resolved.plugin_repo and self._plugin_kinds:
            self._plan_compiled("plugin_repo", self._plugin_kinds, resolved.plugin_repo, resolved.plugin_xla)

    def links(self) -> dict[str, str]:
        """Programs that the build needs and that are not on its fixed PATH."""
        machine = self.machine
        if machine.image:
            return {"python3": machine.build_python}
        found = {"git": shutil.which("git"), "python3": machine.build_python, "patchelf": machine.patchelf}
        return {name: path for name, path in found.items() if path and not shutil.which(name, path=tools.SYSTEM_PATH)}

    def _layout(self, source: Source) -> Layout:
        return probe_layout(self.vault.tree(source).read)

    def _path(self) -> dict[str, str]:
        """PATH is part of every action's key. With a folder of ours on it, no two users could share a cache."""
        image = self.machine.image
        usual = image.facts.get("path", tools.SYSTEM_PATH) if image else tools.SYSTEM_PATH
        return {"PATH": f"{self.slot}/bin:{usual}" if self.links() else usual, "LANG": "C.UTF-8"}

    def _add_wheel(self, kind: WheelKind, package: str, layout: Layout, sources: dict[str, Source], key: str) -> bool:
        """True when it has to be built."""
        origin = Origin.STORED if self._reuse and self._store.find_whole(key) else Origin.BUILT
        name = layout.name or "custom"
        self.wheels.append(PlannedWheel(kind, origin, name, sources, package, layout.version, key))
        return origin == Origin.BUILT

    def _plan_jax_wheel(self, jax: Source) -> None:
        tree = self.vault.tree(jax)
        if "setup.py" not in tree.entries and "[project]" not in (tree.read("pyproject.toml") or ""):
            raise BadInput(f"{jax.repo} has no jax package to build.", "Leave jax out of --build.")
        key = jax_wheel_key(tree, self.checks)
        if self._add_wheel(WheelKind.JAX, "jax", self._layout(jax), {"jax": jax}, key):
            folder, output = str(self.slot / "jax-wheel"), str(self.slot / "out-jax-wheel")
            argv = [tools.uv_program(), "build", "--wheel", "--no-build-logs", "--python", tools.base_python()]
            # It is pure Python, so it needs no container.
            path = {"PATH": f"{os.path.dirname(shutil.which('git') or '')}:{tools.SYSTEM_PATH}", "LANG": "C.UTF-8"}
            variables = {"JAX_RELEASE": "1", **path, **tools.uv_variables(self.machine.home)}
            step = Step(StageName.BUILD, folder, [*argv, f"--out-dir={output}"], variables, isolated=True)
            self.builds.append(
                Build("jax-wheel", [WheelKind.JAX], {folder: jax}, step, [output], made_from={"jax": _origin(jax)})
            )

    def _plan_compiled(self, name: str, kinds: list[WheelKind], builder: Source, xla: Source | None) -> None:
        recipe, machine = self.recipe, self.machine
        layout = self._layout(builder)
        if layout.name is None and not recipe[WheelOptions].build_command:
            message = f"{builder.repo} at {builder.commit[:10]} has no build layout that the workbench knows."
            raise BadInput(message, "Check that it is JAX. If so, give --build-command and --wheel-dir.")
        for_rocm = kinds != [WheelKind.JAXLIB] and not recipe.plugin_package
        package = rocm_package(layout.name, machine.rocm_major or _USUAL_ROCM[1]) if for_rocm else recipe.plugin_package
        bazel = tools.find_bazel(
            machine.home, layout.bazel_version, recipe[WheelOptions].bazel, from_path=not recipe.container
        )
        request = BuildRequest(
            layout, kinds, machine.environment.base.version, bazel.path, str(self.slot / f"out-{name}")
        )
        request.cpu_features = recipe[WheelOptions].cpu_features
        if for_rocm:
            request.rocm_path = machine.rocm.path if machine.rocm else _USUAL_ROCM[0]
            request.rocm_number = package.removeprefix("jax-rocm")
        if kinds != [WheelKind.JAXLIB] and (for_rocm or recipe.gfx):
            request.targets = machine.targets
        compiler = self._choose_compiler(request, for_rocm)
        workarounds = self._workarounds(request, builder, package, for_rocm)
        request.startup_options = list(recipe[WheelOptions].bazel_startup_option)

        sources = {name: builder} | ({"xla": xla} if xla else {})
        if name == "plugin_repo" and self.resolved.jax:
            sources["jax"] = self.resolved.jax
        copies = self._own_copies(name, sources, workarounds)
        folders = {part: str(self.slot / (part if name == "jax" else f"plugin-{part}")) for part in copies}
        request.xla_path = folders.get("xla", "")
        request.jax_path = folders.get("jax", "") if name == "plugin_repo" else ""

        request.options += [*self._symbol_options(name, sources, folders, layout), *recipe[WheelOptions].bazel_option]
        trees = {part: self.vault.tree(source) for part, source in copies.items()}
        keys = compiled_keys(machine, request, trees, compiler, bazel, self.checks)
        missing = []
        for kind, key in keys.by_kind.items():
            if self._add_wheel(kind, _package(kind, package), layout, sources, key):
                missing.append(kind)
        if for_rocm and "xla" in copies:
            headers = (trees["xla"].read(path) or "" for path in gfx.XLA_SUPPORT_FILES)
            self.needs.xla_targets = next(filter(None, map(gfx.supported_in_source, headers)), [])
        if not missing:
            return
        self._note_needs(request, builder, bazel, for_rocm)
        # Asked for jaxlib alone, build.py would drop the ROCm flags and Bazel would start over.
        request.kinds = [*missing, WheelKind.PJRT] if missing == [WheelKind.JAXLIB] and request.has_plugin else missing
        request.commit = builder.commit
        output_base = self._tune_bazel(request, name, keys.toolchain)
        cwd = os.path.normpath(os.path.join(folders[name], layout.cwd))
        made_from = {part: _origin(source) for part, source in sources.items()}
        made_from |= {"targets": ",".join(request.targets), "python": request.python_version}
        build = Build(
            name, missing, {folders[part]: source for part, source in copies.items()}, self._step(request, cwd),
            [request.output], output_base=output_base, settings=keys.settings, made_from=made_from,
            outside=keys.outside,
        )  # fmt: skip
        if recipe[WheelOptions].build_command:
            build.outputs += (
                [os.path.join(cwd, recipe[WheelOptions].wheel_dir)] if recipe[WheelOptions].wheel_dir else []
            )
            build.may_hold_stale_wheels = bool(recipe[WheelOptions].wheel_dir)
        elif layout.name in COPYING_LAYOUTS:
            build.outputs.append(os.path.join(cwd, BAZEL_DIST))
            build.may_hold_stale_wheels = True
        self.builds.append(build)

    def _symbol_options(self, name: str, sources: dict[str, Source], ours: dict[str, str], layout: Layout) -> list[str]:
        """The symbols name the user's own files where there is a checkout, and otherwise our copies."""
        if not self.recipe[WheelOptions].symbols:
            return []
        places = dict(ours)
        for part in ours:
            if (path := sources[part].path) and os.path.exists(f"{path}/.git"):
                if SHELL_SAFE.fullmatch(path) and not set(path) & set(",=@"):
                    places[part] = path
                else:
                    message = f"build.py can't pass on the path {path}, so the symbols name our copy, {ours[part]}."
                    self.checks.append(warning("symbols", message))
        workspace = os.path.normpath(os.path.join(places.pop(name), layout.cwd))
        return symbol_options(self.recipe[WheelOptions].symbols, workspace, places)

    def _choose_compiler(self, request: BuildRequest, for_rocm: bool) -> str:
        """The compiler on this machine that the build will use, or none where Bazel fetches its own."""
        recipe, layout = self.recipe, request.layout
        if (recipe.plugin_package or recipe[WheelOptions].build_command) and not recipe.clang:
            compiler = self.machine.host_compiler or ""
            request.options += [f"--repo_env=CC={compiler}"] if compiler else []
            return compiler
        if for_rocm and layout.hermetic_clang_for_rocm:
            if recipe.clang:
                self.checks.append(warning("compiler", "This commit fetches its own clang, so --clang is not used."))
            return ""
        if not for_rocm and layout.hermetic_clang_for_cpu and not recipe.clang:
            return ""
        request.clang = self.machine.clang.path if self.machine.clang else tools.UPSTREAM_CLANG
        return request.clang

    def _workarounds(self, request: BuildRequest, builder: Source, package: str, for_rocm: bool) -> list[Workaround]:
        machine, layout = self.machine, request.layout
        # A jaxlib that is built by itself must still know the name of the plugin that comes from elsewhere.
        is_beside_plugin = not request.has_plugin and self.recipe.loads_rocm_plugin and machine.rocm_major
        situation = Situation(
            layout.version, rocm_package(None, machine.rocm_major or 0) if is_beside_plugin else package
        )
        if request.clang and machine.clang and not self.recipe.plugin_package:
            situation.clang_major = machine.clang.clang_major
            situation.bazelrc = self.vault.tree(builder).read(os.path.join(layout.cwd, ".bazelrc")) or ""
        if for_rocm and machine.rocm and not machine.rocm.in_image and not machine.rocm_choice.is_pending:
            situation.rocm_has = machine.rocm.has
        workarounds = workarounds_for(situation)
        for workaround in workarounds:
            if workaround.bazel_option:
                request.options.append(workaround.bazel_option)
                self.checks.append(applied(workaround, workaround.bazel_option))
            elif workaround.guidance:
                self.checks.append(
                    warning("workarounds", f"The build may fail: {workaround.why}.", workaround.guidance)
                )
        return workarounds

    def _own_copies(self, name: str, sources: dict[str, Source], workarounds: list[Workaround]) -> dict[str, Source]:
        """What to check out. A pin that is not among them is left to Bazel."""
        copies = {}
        for part, source in sources.items():
            if part != name and source.tree:
                source = with_pin_patches(self.vault, source, sources[name], part, self.checks)
            source = with_workarounds(self.vault, source, part, workarounds, self.checks)
            if source.tree:
                copies[part] = source
        return copies

    def _note_needs(self, request: BuildRequest, builder: Source, bazel: tools.Bazel, for_rocm: bool) -> None:
        needs, layout = self.needs, request.layout
        needs.bazels[layout.bazel_version] = bazel
        needs.builds_for_rocm |= for_rocm
        needs.large_build |= not self.recipe.plugin_package
        needs.clang |= bool(request.clang) and not self.recipe.plugin_package
        needs.host_compiler |= bool(self.recipe.plugin_package)
        needs.patchelf |= for_rocm and layout.needs_patchelf
        needs.python_versions = layout.python_versions or needs.python_versions
        if lock := lock_without_wheel_cli(self.vault.tree(builder).read, layout, request.python_version):
            message = f"Packaging imports wheel.cli, and {lock} pins a release of wheel that no longer has it."
            self.checks.append(error("wheel-tool", message, "Pin wheel below 0.46 there, or use a newer rocm-jax"))

    def _tune_bazel(self, request: BuildRequest, name: str, toolchain: str) -> str:
        """Options that make the build quick and can't change its result. Returns the output base."""
        root = self.machine.home.build
        # Bazel misses an upgrade in place. A new output base sets its repositories up afresh, and the variable
        # keeps the old results out of every cache.
        output_base = str(self.slot / f"bazel-{name}-{toolchain}")
        jobs = self.recipe[WheelOptions].jobs or resources.build_jobs(resources.cores(), resources.memory())
        request.startup_options[:0] = [f"--output_user_root={root / 'bazel'}", f"--output_base={output_base}"]
        request.options[:0] = [
            f"--disk_cache={root / 'disk-cache'}",
            f"--jobs={jobs}",
            "--show_result=1",
            # An action that outlives a cancel must not put a result for the next run's files into the cache.
            "--experimental_guard_against_concurrent_changes",
            *(f"--{scope}_env=WORKBENCH_TOOLCHAIN={toolchain}" for scope in ("action", "host_action")),
            *remote_cache_options(self.machine.home, self.checks, try_it=not self.machine.is_login_node),
            # A container has no terminal, without which Bazel would show no progress.
            *(["--curses=yes", "--color=yes"] if self.recipe.container else []),
        ]
        if self.machine.home.settings.remote_cache and self.links() and not self.machine.image:
            message = f"{' and '.join(self.links())} is not in /usr/bin, so your PATH and cache keys are yours alone."
            self.checks.append(warning("remote-cache", message, "Install it for the whole machine"))
        return output_base

    def _step(self, request: BuildRequest, cwd: str) -> Step:
        variables = self._path() | release_variables(request.layout)
        if request.rocm_path and self.machine.rocm:
            variables |= self.machine.rocm.variables(variables["PATH"])
        argv = (
            self._custom_command(request)
            if self.recipe[WheelOptions].build_command
            else [self.machine.build_python, *build_arguments(request)]
        )
        container = self.machine.container
        if container:
            container = mounted(
                labelled(container, digest(self.slot)),
                *[request.bazel] * bool(self.recipe[WheelOptions].bazel),
                read_only=True,
            )
            variables["COLUMNS"] = "240"
        return Step(StageName.BUILD, cwd, argv, variables, isolated=True, container=container)

    def _custom_command(self, request: BuildRequest) -> list[str]:
        values = {
            "python": self.machine.build_python,
            "python_version": request.python_version,
            "bazel": request.bazel,
            "output": request.output,
            "xla": request.xla_path,
            "gfx": ",".join(request.targets),
            "rocm": request.rocm_path,
        }
        argv = list(self.recipe[WheelOptions].build_command)
        if request.xla_path and not any("{xla}" in word for word in argv):
            raise BadInput("The build command would not use the chosen XLA.", "Put {xla} where its path belongs.")
        for placeholder, value in values.items():
            argv = [word.replace(f"{{{placeholder}}}", value) for word in argv]
        return argv


def _package(kind: str, plugin_package: str) -> str:
    return f"{plugin_package}-{kind}" if kind in PLUGIN_KINDS else kind


def _origin(source: Source) -> str:
    return f"{Path(source.repo).name if source.repo.startswith('/') else source.repo}@{source.label()}"
