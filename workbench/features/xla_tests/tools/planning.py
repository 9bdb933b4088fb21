"""Planning one of XLA's tools."""

import os
import shlex

import msgspec

from workbench.adapters.host import masks
from workbench.adapters.host.containers import mounted
from workbench.adapters.store.wheels import one_off_key
from workbench.base.errors import BadInput, suggest
from workbench.base.process import Step
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.command.options import CommandOptions
from workbench.features.xla_tests.model import ToolJob, ToolPlan, WorkspacePlan
from workbench.features.xla_tests.options import XlaToolOptions
from workbench.features.xla_tests.planning import last_workspace_stage, process_step
from workbench.features.xla_tests.running.wrapper import OWN_NAME
from workbench.features.xla_tests.targets.graph import Graph, full_label, package_of
from workbench.features.xla_tests.tools.store import PROGRAM, tool_folder
from workbench.features.xla_tests.upstream import Upstream
from workbench.features.xla_tests.workspace.planning import builds_for_rocm, chosen_xla

_RUNNER = "//xla/tools/multihost_hlo_runner:hlo_runner_main"
# Any other name is looked for in the BUILD files. There are two programs called hlo-opt, and this one has the backends.
USUAL_TOOLS = {
    "hlo-opt": "//xla/tools:hlo-opt",
    "run_hlo_module": "//xla/tools:run_hlo_module",
    "hlo_runner": _RUNNER,
    "multihost_hlo_runner": _RUNNER,
    "hlo_diff": "//xla/hlo/tools/hlo_diff:hlo_diff",
}


def find_tool(graph: Graph, name: str) -> str:
    """Return the label of the program that `name` means."""
    label = full_label("", USUAL_TOOLS.get(name, name))
    if name.startswith("@"):
        return label
    if name in USUAL_TOOLS or name.startswith("//"):
        targets = graph.targets_in(package_of(label))
        if any(target.label == label or not target.rule.name for target in targets):
            return label
        programs = [target.label for target in targets if target.rule.kind.endswith("binary")]
        raise BadInput(f"This XLA has no {label}.", suggest(label, programs, "Give the label of a program."))
    found = [target.label for target in graph.targets_named(name) if target.rule.kind.endswith("binary")]
    if len(found) > 1:
        raise BadInput(f"This XLA has several programs called {name}.", f"Choose from: {', '.join(found)}.")
    if not found:
        raise BadInput(f"This XLA has no program called {name}.", suggest(name, USUAL_TOOLS))
    return found[0]


class ToolPlanner(WorkloadPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        return last_workspace_stage(recipe, until)

    def note_needs(self, context: PlanContext) -> None:
        tree = context.vault.tree(chosen_xla(context))
        self._label = find_tool(Graph(tree), context.recipe[XlaToolOptions].xla_tool)
        self._is_for_rocm = builds_for_rocm(context.recipe, Upstream(tree))
        # Whether it needs a GPU depends on its arguments, so it gets those that there are.
        has_gpus = self._is_for_rocm and bool(context.machine.gpus)
        context.needs.runs_on_gpu = has_gpus and context.reaches(StageName.TEST)
        context.needs.installs = False

    def plan(self, context: PlanContext, plan: Plan) -> None:
        workspace, arguments = plan[WorkspacePlan].workspace, context.recipe[XlaToolOptions].tool_arg
        key = digest(workspace.identity, self._label) if workspace.identity else one_off_key()
        is_passing = chosen_xla(context).edited or not workspace.identity
        folder = tool_folder(context.home, self._label, key, is_passing=is_passing)
        run = self._run_step(context, plan, [str(folder / PROGRAM), *arguments])
        job = ToolJob(self._label, str(folder), workspace.call("build", [], [self._label]), run)
        plan.add(ToolPlan(job))
        if folder.exists():
            plan.checks = [check for check in plan.checks if check.id != "build-changes"]
        else:
            plan.steps.append(job.build)
        plan.steps.append(run)
        plan.facts["tool"] = f"{self._label}, {'stored' if folder.exists() else 'to build'}"
        plan.selection = digest(self._label, shlex.join(arguments), context.recipe.backend)

    def _run_step(self, context: PlanContext, plan: Plan, argv: list[str]) -> Step:
        machine = context.machine
        cwd = context.recipe[CommandOptions].command_dir or os.getcwd()
        if not os.path.isdir(cwd):
            raise BadInput(f"The tool's folder {cwd} does not exist.", "Correct --command-dir.")
        process = process_step(context, plan, usual_flags="")
        variables = {name: value.replace(f"/{OWN_NAME}", "") for name, value in process.env.items()}
        container = mounted(process.container, cwd) if process.container else None
        if self._is_for_rocm and machine.rocm:
            library_path = "" if container else machine.inherited.get("LD_LIBRARY_PATH", "")
            variables = machine.rocm.variables(machine.toolchain.run_path, library_path) | variables
        if self._is_for_rocm and machine.gpus:
            variables |= masks.mask_for([gpu.device for gpu in machine.gpus])
            if container and not plan.gpus:
                container = container.with_options(*machine.engine.gpu_options())
        return msgspec.structs.replace(
            process, cwd=cwd, argv=[*process.argv, *argv], env=variables, isolated=False, container=container
        )
