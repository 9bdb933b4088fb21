"""The five stages of a run. A stage that returns has passed."""

from workbench.adapters.host.tools import fetch_tools
from workbench.base.storage import write_atomically
from workbench.base.vocabulary import Level, StageName
from workbench.engine.features import load_target, provider_of, workload_of
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.gpus import take_gpus
from workbench.engine.runs.launch import keep_sources
from workbench.engine.runs.parts import ProviderStages, WorkloadRunner
from workbench.engine.runs.replanning import replan_on_node

_WORTH_A_NOTE = ("build-changes", "patches", "workarounds", "prebuilt", "repeated-variables")


class Stages:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        spec = workload_of(context.plan.recipe)
        self.provider: ProviderStages = load_target(provider_of(spec).stages)(context)
        self.workload: WorkloadRunner = load_target(spec.runner)(context)

    def run(self, stage: StageName) -> None:
        work = {
            StageName.SOURCES: self._fetch,
            StageName.BUILD: self._build,
            StageName.INSTALL: self._install,
            StageName.SMOKE: self._smoke,
            StageName.TEST: self.workload.run,
        }
        work[stage]()

    def _fetch(self) -> None:
        """Get all that the run needs from elsewhere, so that nothing is found missing after the build."""
        context, console = self.context, self.context.console
        for name, source in context.plan.resolved.fetched().items():
            console.say(f"{name}: {source.repo} at {source.label()}")
        keep_sources(context.vault, context.plan, context.record.id)
        replan_on_node(context)
        for check in context.plan.checks:
            if check.level != Level.OK:
                console.say(f"{check.level}: {check.message}")
            elif check.id in _WORTH_A_NOTE:
                console.say(f"note: {check.message}")
        fetch_tools(context.home, context.plan.downloads, console)
        self.provider.fetch()

    def _build(self) -> None:
        self.provider.build()
        self.workload.build()

    def _install(self) -> None:
        self.provider.install()
        self.workload.install()
        packages = sorted(self.context.environment.packages().items())
        lines = [f"{name}=={installed.version}\n" for name, installed in packages]
        write_atomically(self.context.folder.packages, "".join(lines).encode())

    def _smoke(self) -> None:
        take_gpus(self.context)
        self.provider.smoke(self.workload.warm_up)
