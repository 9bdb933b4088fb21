"""What a fit is asked, and what it finds. A run keeps the findings in fit.json."""

from pathlib import Path

import msgspec

from workbench.adapters.offline.compiled import Compiled, Figures
from workbench.base.process import Step
from workbench.base.storage import Stored
from workbench.engine.records.folder import RunFolder

FRACTION_VARIABLE = "XLA_PYTHON_CLIENT_MEM_FRACTION"


class Card(msgspec.Struct):
    target: str
    name: str
    memory: int
    # The part of that memory which JAX would take.
    limit: int


class Question(msgspec.Struct):
    step: Step
    cards: list[Card]
    hosts: int
    gpus_per_host: int
    # The variable that sets the limit.
    fraction_variable: str
    # Where the search for the largest batch starts. None if there is no search.
    first_batch: int | None


class FitPlan(msgspec.Struct):
    fit: Question | None = None


class Request(msgspec.Struct):
    """What inside/compile_step.py is to compile for."""

    target: str
    hosts: int
    limit: int
    folder: str


class Training(msgspec.Struct):
    """The settings that decide most of the memory, as MaxText understood them."""

    model: str
    batch: float
    length: int
    attention: str
    remat_policy: str
    # The axes that have more than one GPU.
    mesh: dict[str, int]
    is_packed: bool


class Answer(msgspec.Struct):
    """What that script found. It has either a `refusal` of the settings, or all the rest."""

    jax: str
    refusal: str = ""
    training: Training | None = None
    figures: Figures | None = None
    host_bytes: int = 0
    stood_in: bool = False


class Buffer(msgspec.Struct):
    bytes: int
    shape: str
    # The argument's name, or the place in the model that made it.
    origin: str
    # How many there are with this shape and origin. `bytes` is for all of them.
    count: int = 1

    @property
    def shapes(self) -> str:
        return f"{self.count} × {self.shape}" if self.count > 1 else self.shape


class Collectives(msgspec.Struct):
    """All of one kind. The bytes are those of the results on each GPU, and one in a loop counts once."""

    kind: str
    count: int
    bytes: int
    largest: int


class Trial(msgspec.Struct):
    """One compilation."""

    program: Compiled
    training: Training
    seconds: float
    # What is offloaded to the host's memory, for each GPU.
    host_bytes: int
    buffers: list[Buffer]
    collectives: list[Collectives]


class CardFit(msgspec.Struct):
    card: Card
    trials: list[Trial] = []

    @property
    def best(self) -> Trial:
        """The largest batch that fits, or where none does the smallest."""
        by_batch = sorted(self.trials, key=lambda trial: trial.training.batch)
        return next((trial for trial in reversed(by_batch) if trial.program.fits), by_batch[0])

    @property
    def past_the_edge(self) -> Trial | None:
        """The batch after the largest that fits, if that was compiled."""
        batch = self.best.training.batch + 1
        return next((trial for trial in self.trials if self.best.program.fits and trial.training.batch == batch), None)


class Fit(Stored, kw_only=True):
    maxtext: str
    jax: str = ""
    hosts: int
    gpus_per_host: int
    fraction_variable: str
    xla_flags: list[str]
    is_search: bool
    # Whether Transformer Engine's attention was stood in for.
    stood_in: bool = False
    # Each has at least one trial.
    cards: list[CardFit] = []


def fit_file(folder: RunFolder) -> Path:
    return folder.path / "fit.json"
