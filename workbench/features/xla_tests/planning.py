"""Planning XLA's tests."""

from pathlib import Path

import msgspec

from workbench.adapters.host import masks
from workbench.adapters.host.detect import targets_of
from workbench.adapters.host.variables import repeatable
from workbench.adapters.sources.repository import Repository
from workbench.adapters.store.wheels import one_off_key
from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.redaction import is_secret
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.debug_switches import with_debug_switches
from workbench.engine.planning.offline import offline_refusal
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.options import AFFECTED, JaxTestOptions, is_xla_test
from workbench.features.jax_tests.planning import first_few, users_known_failures
from workbench.features.xla_tests.change import find_change
from workbench.features.xla_tests.keywords import Keyword
from workbench.features.xla_tests.model import Chosen, WorkspacePlan, XlaTestJob, XlaTestPlan
from workbench.features.xla_tests.options import XlaTestOptions, named_tests, wants_affected
from workbench.features.xla_tests.running.wrapper import OWN_NAME, SCRIPT
from workbench.features.xla_tests.selection import Selection
from workbench.features.xla_tests.targets.graph import Graph
from workbench.features.xla_tests.upstream import TIME_LIMITS, Upstream
from workbench.features.xla_tests.workspace.planning import builds_for_rocm, chosen_xla

# Bazel's own environment leads to the chosen ROCm, and lit has a Python of its own.
_NOT_HANDED_ON = ("LD_LIBRARY_PATH", "LLVM_PATH", "ROCM_PATH", "PYTHONPATH")


def last_workspace_stage(recipe: Recipe, until: StageName) -> StageName:
    """Nothing is installed, so a run that stops short of its last stage ends with the build."""
    if recipe.is_offline:
        raise offline_refusal("XLA's own tests and tools are programs that execute")
    if recipe.profile:
        raise BadInput("--profile uses JAX's profiler, and this run has no JAX.", "Leave it out.")
    return StageName.BUILD if until in (StageName.INSTALL, StageName.SMOKE) else until


def begin_selection(context: PlanContext) -> Selection:
    """Return a selection of nothing, which knows what can run with the recipe's backend."""
    recipe, tree = context.recipe, context.vault.tree(chosen_xla(context))
    on_gpu = recipe.backend == Backend.ROCM and not recipe[XlaTestOptions].skip_gpu_tests
    excluded = Upstream(tree).excluded_tags
    if recipe.backend == Backend.CPU:
        excluded += ["gpu", "rocm-only"]
    return Selection(Graph(tree), excluded, on_gpu=on_gpu)


def select_tests(context: PlanContext) -> Selection:
    recipe, xla = context.recipe, chosen_xla(context)
    selection = begin_selection(context)
    for name in named_tests(recipe):
        selection.add_name(name, xla.path)
    if wants_affected(recipe):
        selection.add_affected(find_change(context, xla), recipe[XlaTestOptions].affected_depth)
    return selection


class XlaTestPlanner(WorkloadPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        options = recipe[JaxTestOptions]
        of_jax = [name for name in named_tests(recipe) if not is_xla_test(name)]
        of_jax += [f"the suite {name}" for name in options.suite if name != AFFECTED and name not in options.suites]
        if of_jax:
            raise BadInput(f"A run can't have both XLA's tests and JAX's, such as {of_jax[0]}.", "Make two runs.")
        self._keyword = Keyword(options.keyword) if options.keyword else None
        return last_workspace_stage(recipe, until)

    def note_needs(self, context: PlanContext) -> None:
        self._selection = select_tests(context)
        chosen = list(self._selection.chosen.values())
        keyword = self._keyword
        # -k chooses among the cases of a googletest program, and takes any other test by its label.
        self._tests = [one for one in chosen if not keyword or one.test.is_gtest or keyword.matches(one.test.label)]
        needs_gpu = any(one.test.needs_gpu for one in self._tests)
        context.needs.runs_on_gpu = needs_gpu and context.reaches(StageName.TEST)
        context.needs.installs = False

    def plan(self, context: PlanContext, plan: Plan) -> None:
        recipe, options = context.recipe, context.recipe[JaxTestOptions]
        upstream = Upstream(context.vault.tree(chosen_xla(context)))
        labels = [chosen.test.label for chosen in self._tests]
        plan.checks += self._selection.checks
        plan.checks += [ok("affected", f"{one.test.label}: {'; '.join(one.reasons)}.") for one in self._reasoned]
        is_debugged = bool(recipe.xla_log or recipe.dumps_hlo or recipe.backtrace)
        job = XlaTestJob(
            self._tests,
            build=None,
            test=None,
            process=process_step(context, plan, upstream.xla_flags if builds_for_rocm(recipe, upstream) else ""),
            condition=self._keyword.for_awk if self._keyword else "",
            timeout=options.test_timeout if "test_timeout" in recipe.values else TIME_LIMITS[-1],
            retries=0 if is_debugged else options.retries,
            known_failures=_known_failures(context, plan, upstream),
            why_none=self._selection.why_none,
        )
        if labels or self._selection.patterns:
            job = self._with_commands(job, context, plan, must_run=is_debugged or recipe.fresh)
        plan.add(XlaTestPlan(labels, job))
        plan.facts["tests"] = first_few(labels) or "none"
        asked = [named_tests(recipe), labels if wants_affected(recipe) else []]
        plan.selection = digest("xla", asked, options.keyword, recipe.backend)
        plan.other_inputs = digest(plan[WorkspacePlan].workspace.identity or one_off_key(), job.known_failures)

    @property
    def _reasoned(self) -> list[Chosen]:
        return [chosen for chosen in self._tests if chosen.reasons]

    def _with_commands(self, job: XlaTestJob, context: PlanContext, plan: Plan, *, must_run: bool) -> XlaTestJob:
        workspace, selection = plan[WorkspacePlan].workspace, self._selection
        kept = {chosen.test.label for chosen in job.tests}
        targets = [*selection.patterns, *(one.test.label for one in job.tests if not one.is_from_pattern)]
        targets += [f"-{label}" for label, one in selection.chosen.items() if one.is_from_pattern and label not in kept]
        tags = ",".join(f"-{tag}" for tag in selection.excluded_tags)
        choosing = ["--build_tests_only", f"--build_tag_filters={tags}", f"--test_tag_filters={tags}"]
        build = workspace.call("build", choosing, targets)
        if not context.reaches(StageName.TEST):
            plan.steps.append(build)
            return msgspec.structs.replace(job, build=build)
        test = workspace.call("test", [*choosing, *_test_options(job, context, plan, must_run=must_run)], targets)
        test = msgspec.structs.replace(test, stage=StageName.TEST, container=job.process.container)
        plan.steps += [build, test] if plan.gpus else [test]
        return msgspec.structs.replace(job, build=build, test=test)


def _test_options(job: XlaTestJob, context: PlanContext, plan: Plan, *, must_run: bool) -> list[str]:
    recipe = context.recipe
    limits = [job.timeout] if "test_timeout" in recipe.values else TIME_LIMITS
    cases = {chosen.test.label: chosen.cases for chosen in job.tests if chosen.cases}
    gpus = [(gpu.target, gpu.name) for gpu in plan.gpus]
    choices = digest(SCRIPT.read_text(), job.process.env, job.condition, cases, gpus)
    options = [
        f"--test_arg=--workbench-choices={choices}",
        f"--test_timeout={','.join(map(str, limits))}",
        "--test_sharding_strategy=disabled",
        "--flaky_test_attempts=1",
        "--strategy=TestRunner=local",
        "--test_summary=none",
    ]
    if at_once := recipe[JaxTestOptions].test_workers or len(plan.gpus):
        options.append(f"--local_test_jobs={at_once}")
    return [*options, "--nocache_test_results"] if must_run else options


def process_step(context: PlanContext, plan: Plan, usual_flags: str) -> Step:
    """Return what a test or a tool gets: its variables, the debugger's words before its own, and its container."""
    machine = context.machine
    inherited = {name: value for name, value in repeatable(plan.variables).items() if name not in _NOT_HANDED_ON}
    variables = inherited | _storable(context.recipe.variables(), plan.checks)
    if flags := f"{usual_flags} {variables.get('XLA_FLAGS', '')}".strip():
        variables["XLA_FLAGS"] = flags
    container = plan[WorkspacePlan].workspace.bazel.container
    if container and plan.gpus:
        container = container.with_options(*machine.engine.gpu_options())
    step = Step(StageName.TEST, "/", [], variables, isolated=True, container=container)
    step = with_debug_switches(machine, step, RUN_FOLDER, f"hlo/{OWN_NAME}")
    # Those switches also prepare a Python for JAX.
    needed = {name: value for name, value in step.env.items() if name in variables or not name.startswith("PYTHON")}
    return msgspec.structs.replace(step, env=needed)


def _storable(variables: dict[str, str], checks: list[Check]) -> dict[str, str]:
    """Return the variables without secrets, since Bazel's tests get theirs through a file."""
    for name, value in variables.items():
        if name in (masks.ROCR, masks.HIP, masks.CUDA):
            raise BadInput(f"{name} can't be set, since each process gets its own.", "Use --gpus.")
        if is_secret(name, value):
            checks.append(warning("variables", f"{name} is a secret, which XLA's own programs are not given."))
    return {name: value for name, value in variables.items() if not is_secret(name, value)}


def _known_failures(context: PlanContext, plan: Plan, upstream: Upstream) -> dict[str, str]:
    known = {}
    if context.recipe.backend == Backend.ROCM:
        cases = upstream.excluded_cases(Repository(Path(chosen_xla(context).path)))
        known = {f"*::{case}": "AMD's CI leaves it out" for case in cases}
    return known | users_known_failures(context.machine, "", targets_of(plan.gpus) or plan.targets)
