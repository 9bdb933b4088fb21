"""A fit as a report."""

from typing import NamedTuple

from workbench.adapters.offline.compiled import binary_size
from workbench.base.reports.blocks import Fact, Facts, Gap, Heading, Line, Report, Table, Tone, marked
from workbench.base.settings import Home
from workbench.base.storage import load
from workbench.base.text import duration
from workbench.base.vocabulary import Level
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.maxtext.fit import wording
from workbench.features.maxtext.fit.model import CardFit, Fit, fit_file

BUFFERS = "The largest buffers"
NO_BUFFERS = "Your own dump switches leave the training step out."
_CELLS_OF_THE_BAR = 40


class Part(NamedTuple):
    """A stretch of the card's memory. `sign` draws it, so that it can be told apart without colour."""

    name: str
    bytes: int
    sign: str
    role: str


def run_note(home: Home, record: Record) -> Report:
    """Return the whole report. Where a run has little room, only its lines are shown."""
    if record.executed or (fit := load(fit_file(RunFolder(home, record.id)), Fit)) is None:
        return []
    report: Report = []
    for found in fit.cards:
        report.append(Heading(f"Memory on each GPU of {wording.machine(fit, found)}"))
        # Where it does not fit, the run's error has said so.
        if not (record.error and record.error.message == wording.verdict(fit, found)):
            report += verdict_lines(record, fit, found)
        report += [_bar_line(found), memory_facts(found), *search_blocks(fit, found)]
        report += [*_buffer_blocks(found), *collective_blocks(found)]
    stand_in = "a stand-in for Transformer Engine's attention" if fit.stood_in else "no stand-in"
    caution = f"Compiled by {wording.releases(fit)}, with {stand_in}. RCCL and the libraries need more."
    return [*report, Heading("How far this holds"), Line(caution, Tone.MUTED), basis_facts(fit)]


def verdict_lines(record: Record, fit: Fit, found: CardFit) -> list[Line]:
    if all(program.target != found.card.target for program in record.sized_programs):
        return [Line(f"The search has no answer{' yet' if record.is_live else ''}. {wording.trial_words(found.best)}.")]
    if not found.best.program.fits:
        return [marked(wording.verdict(fit, found), Level.ERROR), Line(wording.remedy(fit, found), indent=1)]
    return [marked(wording.verdict(fit, found), Level.OK)]


def parts_of_the_card(found: CardFit) -> list[Part]:
    """Return the card's memory from its start to its end, and beyond that for a step that needs more."""
    memory = found.best.program.memory
    state = min(memory.total - memory.temporaries, memory.limit)
    used = min(memory.total, memory.limit)
    parts = [
        Part("weights, optimiser and batch", state, "█", "accent"),
        Part("temporaries", used - state, "▓", "primary"),
        Part("free", memory.limit - used, "░", "success"),
        Part("over the limit", memory.total - used, "▒", "error"),
        Part("not JAX's", found.card.memory - max(memory.total, memory.limit), "·", "muted"),
    ]
    return [part for part in parts if part.bytes > 0]


def cells_of(parts: list[Part], width: int) -> list[int]:
    """Return the width of each part in a bar. The smallest still shows."""
    whole = sum(part.bytes for part in parts)
    cells = [max(round(width * part.bytes / whole), 1) for part in parts]
    cells[cells.index(max(cells))] += width - sum(cells)
    return cells


def _bar_line(found: CardFit) -> Line:
    parts = parts_of_the_card(found)
    bar = "".join(part.sign * cells for part, cells in zip(parts, cells_of(parts, _CELLS_OF_THE_BAR), strict=True))
    program = found.best.program
    spare = program.memory.limit - program.memory.total
    words = f"{binary_size(spare)} free" if program.fits else f"{binary_size(-spare)} over the limit"
    return Line(f"{bar}  {words}", Tone.ACCENT if program.fits else Level.ERROR)


def memory_facts(found: CardFit) -> Facts:
    trial, card = found.best, found.card
    memory, training = trial.program.memory, trial.training
    model = "a model of your settings" if training.model == "default" else training.model
    sums = [f"{binary_size(memory.arguments)} of arguments", f"{binary_size(memory.temporaries)} of temporaries"]
    if (new_outputs := memory.outputs - memory.aliased) > memory.total / 1000:
        sums.append(f"{binary_size(new_outputs)} of outputs")
    facts = [
        Fact("step", f"{model}, {training.batch:g} × {training.length} tokens on each GPU"),
        Fact("settings", f"attention={training.attention} remat_policy={training.remat_policy}"),
        Fact("mesh", " × ".join(f"{axis} {size}" for axis, size in training.mesh.items()) or "one GPU"),
        Fact("needs", f"{binary_size(memory.total)}: {', '.join(sums)}"),
        Fact("limit", f"{binary_size(card.limit)}: {card.limit / card.memory:.0%} of {binary_size(card.memory)}"),
    ]
    if fraction := wording.fraction_that_fits(found, trial):
        facts.append(Fact("fraction", f"{fraction:g} is the least that holds it"))
    if trial.host_bytes:
        facts.append(Fact("host", f"{binary_size(trial.host_bytes)} for each GPU is offloaded to the host"))
    return Facts(facts)


def search_blocks(fit: Fit, found: CardFit) -> Report:
    if not fit.is_search:
        return []
    rows = [
        [
            f"{each.training.batch:g}",
            binary_size(each.program.memory.total),
            "yes" if each.program.fits else "no",
            duration(each.seconds),
        ]
        for each in sorted(found.trials, key=lambda trial: trial.training.batch)
    ]
    report: Report = [Heading("The batches that were compiled"), Table(("Batch", "Needs", "Fits", "Took"), rows)]
    if trial := found.past_the_edge:
        report += [Gap(), Facts([Fact(f"batch {trial.training.batch:g}", wording.fraction_words(fit, found, trial))])]
    return report


def _buffer_blocks(found: CardFit) -> Report:
    rows = [[binary_size(each.bytes), each.shapes, each.origin] for each in found.best.buffers]
    if not rows:
        return [Heading(BUFFERS), Facts([Fact("unknown", NO_BUFFERS)])]
    return [Heading(BUFFERS), Table(("Size", "Shape", "From"), rows)]


def collective_blocks(found: CardFit) -> Report:
    rows = [
        [each.kind, each.count, binary_size(each.bytes), binary_size(each.largest)] for each in found.best.collectives
    ]
    return [Heading("The collectives"), Table(("Kind", "Count", "Results", "Largest"), rows)] if rows else []


def basis_facts(fit: Fit) -> Facts:
    return Facts(
        [
            Fact("ran", "Nothing. These are the compiler's figures, and they change between releases."),
            Fact("releases", wording.releases(fit)),
            Fact("XLA flags", " ".join(fit.xla_flags) or "None. Give those of your real run, since they matter."),
            Fact("stood in", wording.stand_ins(fit)),
            Fact("left out", wording.left_out(fit)),
        ]
    )
