"""The sentences about a fit, which its error, its log and its reports share."""

import math

from workbench.adapters.offline.compiled import binary_size
from workbench.base.text import counted
from workbench.features.maxtext.fit.model import CardFit, Fit, Trial

# The driver, RCCL and the other libraries live in what JAX leaves of the card.
_LARGEST_FRACTION = 0.98


def verdict(fit: Fit, found: CardFit) -> str:
    program = found.best.program
    amounts = f"{binary_size(program.memory.total)} of JAX's {binary_size(program.memory.limit)}"
    if not fit.is_search:
        return f"It {'fits' if program.fits else 'does not fit'} {program.target}: each GPU needs {amounts}."
    if not program.fits:
        return f"No batch fits {program.target}: a batch of {program.batch:g} needs {amounts}."
    return f"The largest batch that fits {program.target} is {program.batch:g}: {amounts}."


def fraction_that_fits(found: CardFit, trial: Trial) -> float | None:
    """Return the smallest share of the card, in hundredths, that holds this program."""
    fraction = math.ceil(100 * trial.program.memory.total / found.card.memory) / 100
    return fraction if fraction <= _LARGEST_FRACTION else None


def fraction_words(fit: Fit, found: CardFit, trial: Trial) -> str:
    fraction = fraction_that_fits(found, trial)
    if fraction is None:
        return f"No {fit.fraction_variable} would hold it, since the whole card has {binary_size(found.card.memory)}."
    rest = binary_size(found.card.memory * (1 - fraction))
    return f"{fit.fraction_variable}={fraction:g} would hold it, and leave {rest} for RCCL and the libraries."


def remedy(fit: Fit, found: CardFit) -> str:
    """Return what to do about a step that does not fit."""
    best = found.best
    memory = best.program.memory
    if fraction_that_fits(found, best):
        return fraction_words(fit, found, best)
    if memory.arguments > memory.limit:
        advice = f"The weights and the optimiser alone take {binary_size(memory.arguments)}: shard them over more GPUs."
    elif best.training.batch > 1:
        advice = "Try --largest-batch, or a remat_policy that keeps less."
    else:
        advice = "Try a shorter max_target_length, a remat_policy that keeps less, or more GPUs."
    return f"{fraction_words(fit, found, best)} {advice}"


def trial_words(trial: Trial) -> str:
    outcome = "fits" if trial.program.fits else "does not fit"
    return f"Batch {trial.training.batch:g} needs {binary_size(trial.program.memory.total)}, and {outcome}"


def releases(fit: Fit) -> str:
    return f"JAX {fit.jax} and {fit.maxtext}"


def machine(fit: Fit, found: CardFit) -> str:
    return f"{counted(fit.hosts, 'host')} of {fit.gpus_per_host} × {found.card.name} ({found.card.target})"


def stand_ins(fit: Fit) -> str:
    if not fit.stood_in:
        return "Nothing in the step."
    words = "Transformer Engine's attention, by calls that take and give the same buffers."
    training = fit.cards[0].best.training
    if training.is_packed or any(axis.startswith("context") for axis in training.mesh):
        words += " It is unchecked for packed sequences and for context parallelism."
    return words


def left_out(fit: Fit) -> str:
    workspace = ", Transformer Engine's workspace" if fit.stood_in else ""
    words = f"RCCL's and the libraries' own memory{workspace}, fragmentation, and all programs but the training step."
    if "--xla_gpu_autotune_level=0" not in fit.xla_flags:
        words += " A GPU would autotune, which needs scratch memory and may choose other kernels."
    return words
