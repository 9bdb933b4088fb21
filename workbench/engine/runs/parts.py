"""What the stages ask of a run's provider and of its workload. A method that returns has passed."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from workbench.base.settings import Home
from workbench.engine.records.plan import Plan
from workbench.engine.runs.context import RunContext


class ProviderStages(ABC):
    def __init__(self, context: RunContext) -> None:
        self.context = context

    @abstractmethod
    def fetch(self) -> None:
        """Get all that the build and the install need from elsewhere."""

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def smoke(self, warm_up: Callable[[], None]) -> None:
        """Try what was installed. Call `warm_up` just before a test that takes a while."""

    @staticmethod
    @abstractmethod
    def clean_up_lost_run(home: Home, plan: Plan) -> None:
        """Stop whatever a run's worker had going when it was killed."""


class WorkloadRunner(ABC):
    def __init__(self, context: RunContext) -> None:
        self.context = context

    def build(self) -> None:
        """Build what it needs beyond what the provider has."""
        return

    @abstractmethod
    def install(self) -> None:
        """Add what it needs to what the provider has installed."""

    def warm_up(self) -> None:
        """Start what would be slow to start, while the smoke test runs."""
        return

    @abstractmethod
    def run(self) -> None: ...

    def wind_up(self) -> None:
        """Stop what it still has going, since the run is about to give its leases back."""
        return
