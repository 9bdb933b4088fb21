"""Planning how Bazel is called in XLA's own workspace."""

import os
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.outside_inputs import OutsideInputs
from workbench.adapters.bazel.remote_cache import remote_cache_options
from workbench.adapters.bazel.slot import Slot
from workbench.adapters.bazel.tuning import tuned_options, tuned_startup_options
from workbench.adapters.host import tools
from workbench.adapters.host.containers import labelled, mounted
from workbench.adapters.sources.source import Source
from workbench.adapters.upstream.build_command import symbol_options
from workbench.adapters.upstream.wheel_inputs import paths_not_in_compiled_wheels
from workbench.base.checks import error, warning
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.reports.blocks import Fact
from workbench.base.settings import SHELL_SAFE
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, Level, StageName
from workbench.engine.planning.context import PlanContext, ProviderPlanner
from workbench.engine.planning.needs import SourceNeeds
from workbench.engine.planning.python_choice import Condition
from workbench.engine.planning.rocm_needs import rocm_parts_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.wheels import keys
from workbench.features.wheels.model import WheelsPlan
from workbench.features.wheels.options import WheelOptions
from workbench.features.xla_tests.model import Workspace, WorkspacePlan
from workbench.features.xla_tests.upstream import ROCM_RC, Upstream

# In the build folder: the script that every test is started through.
WRAPPER = "under-test/start.sh"
_GOOGLETEST = ("gtest", "1.17")
_USUAL_ROCM_PATH = "/opt/rocm"


def chosen_xla(context: PlanContext) -> Source:
    xla = context.resolved.xla
    assert xla is not None
    return xla


def builds_for_rocm(recipe: Recipe, upstream: Upstream) -> bool:
    """A tree without the config has no ROCm code, and is built alike for every backend."""
    return recipe.backend == Backend.ROCM and upstream.has_config("rocm")


class WorkspacePlanner(ProviderPlanner):
    def source_needs(self, recipe: Recipe) -> SourceNeeds:
        return SourceNeeds(xla_alone=True)

    def python_conditions(self, context: PlanContext) -> list[Condition]:
        return []

    def plan(self, context: PlanContext, plan: Plan) -> None:
        _Planning(context, plan).add_to_plan()


def steps_in_words(plan: Plan) -> list[Fact]:
    extent = "from scratch" if plan[WheelsPlan].is_full_build else "only what has changed"
    return [] if plan.until == StageName.SOURCES else [Fact("Build", f"XLA by itself, {extent}. No wheel is made")]


class _Planning:
    def __init__(self, context: PlanContext, plan: Plan) -> None:
        self.context = context
        self.plan = plan
        self.machine = context.machine
        self.recipe = context.recipe
        self.choices = context.recipe[WheelOptions]
        self.xla = chosen_xla(context)
        self.tree = context.vault.tree(self.xla)
        self.upstream = Upstream(self.tree)
        self.is_for_rocm = builds_for_rocm(self.recipe, self.upstream)
        kind = self.recipe.backend if self.upstream.has_config("rocm") else "plain"
        self.slot = Slot(context.home.build / "slots" / f"xla-{kind}")
        self.checkout = str(self.slot.path / "xla")
        # The programs on this machine that compile, if Bazel does not fetch its own.
        self.compiler = ""

    def add_to_plan(self) -> None:
        if not self.upstream.is_workspace:
            raise BadInput(f"{self.xla.repo} at {self.xla.label()} is no Bazel workspace.", "Check --xla.")
        bazel = self._find_bazel()
        startup = [f"--bazelrc={ROCM_RC}"] if self.is_for_rocm and ROCM_RC in self.tree.entries else []
        startup += self.choices.bazel_startup_option
        options = self._options_that_change_programs()

        stamps = keys.compiler_stamps(self.machine, self.compiler)
        outside = self._outside_inputs([*startup, *options])
        settings = self._settings(bazel, [*startup, *options], outside)
        toolchain = keys.unwatched_digest(
            self.context.home, settings["compiler, ROCm or image"], settings["platform"], outside.unwatched
        )
        output_base = f"{self.slot.path}/bazel-xla-{toolchain}"
        step = self._step([bazel.path, *tuned_startup_options(self.context.home.build, output_base), *startup])
        identity = "" if outside.unknowable else digest(self.xla.tree, settings, toolchain)
        self.plan.add(WorkspacePlan(Workspace(step, [*self._tuning(toolchain), *options], identity)))
        build = Build(
            "XLA",
            kinds=[],
            checkouts={self.checkout: self.xla},
            step=step,
            outputs=[],
            output_base=output_base,
            settings=settings,
            outside=outside.summary({}, stamps),
        )
        self._add_build(build)

    def _add_build(self, build: Build) -> None:
        """The build folder is leased, prepared and kept from gc as that of the wheels is."""
        links = self.machine.toolchain.programs_off_build_path()
        section = WheelsPlan(wheels=[], slot=str(self.slot.path), links=links, builds=[build])
        if not self.machine.is_provisional:
            change = self.slot.changes(self.context.vault, build)
            self.plan.checks.append(change)
            section.is_full_build = change.level == Level.WARNING
        self.plan.add(section)
        self.plan.layout = None
        self.plan.build_kind = digest(self.slot.path.name, section.is_full_build)

    def _find_bazel(self) -> tools.Bazel:
        wanted = self.upstream.bazel_version
        bazel = tools.find_bazel(self.context.home, wanted, self.choices.bazel, from_path=not self.recipe.container)
        if bazel.is_left_to_build_py:
            message = f"This XLA asks for Bazel {wanted}, and conda-forge has none that can be installed."
            self.plan.checks.append(error("bazel", message, "Install it or Bazelisk, and name it with --bazel"))
        else:
            self.context.needs.bazels[wanted] = bazel
        self.context.needs.large_build = self.upstream.has_config("rocm")
        self.context.needs.build_jobs = self.choices.jobs
        return bazel

    def _options_that_change_programs(self) -> list[str]:
        options = self._rocm_options() if self.is_for_rocm else self._cpu_options()
        if self.upstream.wants_googletest:
            googletest = tools.download(self.context.home, *_GOOGLETEST)
            self.plan.downloads.append(googletest)
            options.append(f"--repo_env=GOOGLETEST_PREFIX={googletest.folder}")
        options += symbol_options(self.choices.symbols, self._folder_for_symbols(), {})
        options += self._users_options()
        if self.is_for_rocm:
            # A config, the user's too, brings its own list of targets, and the last value wins.
            options.append(f"--repo_env=TF_ROCM_AMDGPU_TARGETS={','.join(self.machine.targets)}")
        return options

    def _rocm_options(self) -> list[str]:
        needs, upstream, rocm = self.context.needs, self.upstream, self.machine.rocm
        needs.builds_for_rocm = True
        needs.rocm_parts = rocm_parts_for(self.context.home, self.context.resolved)
        config = "rocm_ci" if upstream.has_config("rocm_ci") else "rocm"
        options = [f"--repo_env=ROCM_PATH={rocm.path if rocm else _USUAL_ROCM_PATH}"]
        if self.recipe.clang or not upstream.fetches_clang_for_rocm:
            config = "rocm_clang_local" if upstream.fetches_clang_for_rocm else config
            options.append(f"--action_env=CLANG_COMPILER_PATH={self._use_clang()}")
        return [f"--config={config}", *options]

    def _cpu_options(self) -> list[str]:
        if not self.upstream.has_config("rocm"):
            self.context.needs.host_compiler = True
            self.compiler = self.recipe.clang or self.machine.toolchain.host_compiler or ""
            return [f"--repo_env=CC={self.compiler}"]
        if self.upstream.fetches_clang_for_cpu and not self.recipe.clang:
            return []
        config = ["--config=clang_local"] if self.upstream.has_config("clang_local") else []
        return [*config, f"--repo_env=CC={self._use_clang()}"]

    def _use_clang(self) -> str:
        clang = self.machine.toolchain.clang
        self.context.needs.clang = True
        self.compiler = clang.path if clang else tools.UPSTREAM_CLANG
        return self.compiler

    def _folder_for_symbols(self) -> str:
        """Return the user's own checkout if there is one, so that a debugger shows their files."""
        path = self.xla.path
        can_be_named = SHELL_SAFE.fullmatch(path) and not set(path) & set(",=@")
        return path if can_be_named and os.path.exists(f"{path}/.git") else self.checkout

    def _users_options(self) -> list[str]:
        for option in self.choices.bazel_option:
            if option.startswith(("--run_under", "--test_filter")):
                fix = "Choose cases with -k or LABEL::CASE, and a debugger with --backtrace."
                raise BadInput(f"The Bazel option '{option}' would hide which cases ran.", fix)
            if option in ("--config=asan", "--config=tsan"):
                message = "Upstream's sanitizer_wrapper is not used, so its lists of suppressions are not either."
                self.plan.checks.append(warning("xla-tests", message, "Name them in a variable, with --set-env"))
        return self.choices.bazel_option

    def _outside_inputs(self, arguments: list[str]) -> OutsideInputs:
        rocm = self.machine.rocm.path if self.is_for_rocm and self.machine.rocm else ""
        left_out = paths_not_in_compiled_wheels("xla")
        trusted = keys.trusted_folders(self.machine, rocm, self.compiler)
        outside = OutsideInputs(self.tree, "", left_out, trusted, has_mounts=keys.has_mounts(self.recipe))
        users_options = [*self.choices.bazel_option, *self.choices.bazel_startup_option]
        outside.add_users_options(keys.users_rc_files(self.machine), users_options)
        outside.add_own_options(arguments)
        outside.add_tree(self.tree, left_out)
        return outside

    def _settings(self, bazel: tools.Bazel, options: list[str], outside: OutsideInputs) -> dict[str, str]:
        machine = self.machine
        rocm = machine.rocm_fingerprint if self.is_for_rocm else ""
        return {
            "options": " ".join(options),
            "compiler, ROCm or image": digest(machine.toolchain.fingerprint(self.compiler), rocm),
            "Bazel": bazel.version,
            "rc files": digest(outside.files),
            "platform": machine.toolchain.platform,
        }

    def _tuning(self, toolchain: str) -> list[str]:
        home = self.context.home
        options = tuned_options(home.build, toolchain, self.choices.jobs)
        options += remote_cache_options(home, self.plan.checks, try_it=not self.machine.is_login_node)
        if self.recipe.container:
            # A container has no terminal, without which Bazel would show no progress.
            options += ["--curses=yes", "--color=yes"]
        # A change of --run_under or --test_env discards the analysis, so these two never vary. The script does.
        return [*options, f"--run_under={Path(self.slot.path, WRAPPER)}", *self.upstream.test_variable_options]

    def _step(self, argv: list[str]) -> Step:
        machine = self.machine
        path = machine.toolchain.build_path
        if machine.toolchain.programs_off_build_path():
            path = f"{self.slot.path}/bin:{path}"
        variables = {"PATH": path, "LANG": "C.UTF-8"}
        if self.is_for_rocm and machine.rocm:
            variables.update(machine.rocm.variables(path))
        container = machine.container
        if container:
            container = labelled(container, digest(str(self.slot.path)))
            if self.choices.bazel:
                container = mounted(container, argv[0], read_only=True)
            variables["COLUMNS"] = "240"
        return Step(StageName.BUILD, self.checkout, argv, variables, isolated=True, container=container)
