"""The words that people read for a recipe and its stages. Nothing here looks at the disk."""

import os
import re

from workbench.adapters.sources.spec import PINNED, split_source
from workbench.base.text import counted
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.features import provider_of, selected_workloads, workload_of
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe

_FULL_HASH = re.compile(r"\b([0-9a-f]{7})[0-9a-f]{33}\b")
_LONGEST_PATH = 20
# What a run does that stops after an earlier stage.
ONLY_UNTIL = {
    StageName.SOURCES: "Only fetch",
    StageName.BUILD: "Only build",
    StageName.INSTALL: "Only install",
    StageName.SMOKE: "Only check that it loads",
}

_BACKEND_LABELS = {Backend.ROCM: "AMD GPU", Backend.CPU: "CPU", Backend.OFFLINE: "Offline: compile only"}


def stage_label(recipe: Recipe, stage: StageName) -> str:
    """Return a stage's name for people. The last stage is named after what it runs."""
    return selected_workloads(recipe)[0].stage_label if stage == StageName.TEST else str(stage)


def short_path(path: str) -> str:
    """Return a path with ~ for the user's home, and only its last part if it is still long."""
    home = os.environ.get("HOME", "").rstrip("/")
    if home and path.startswith(f"{home}/"):
        path = f"~{path.removeprefix(home)}"
    if len(path) <= _LONGEST_PATH:
        return path
    return f"…/{path.rstrip('/').rpartition('/')[2]}"


def source_label(text: str) -> str:
    """Return a source as the user named it, but short, such as "jax-v0.10.2", "ROCm/xla@main" or "~/xla"."""
    spec = split_source(text)
    short = spec._replace(repo=short_path(spec.repo))
    return _FULL_HASH.sub(r"\1", str(short))


def value_label(recipe: Recipe, name: str) -> str:
    """Return a key's value as a form shows it."""
    key = KEYS[name]
    value = recipe.value(name)
    if name == Recipe.backend.name:
        return _BACKEND_LABELS[value]
    words = value if isinstance(value, list) else [key.as_text(value)]
    if key.read is readers.source:
        return ", ".join(map(source_label, words))
    return (" " if key.holds_arguments else ", ").join(words)


def sources_label(recipe: Recipe) -> str:
    """Return a recipe's JAX, with its XLA unless that is the pinned one, and what is applied on top."""
    parts = [source_label(recipe.jax) or "JAX"]
    if split_source(recipe.xla).ref != PINNED:
        parts.append(source_label(recipe.xla))
        if not provider_of(selected_workloads(recipe)[0]).uses_jax:
            del parts[0]
    if changes := [*recipe.replay, *recipe.cherry_pick, *recipe.patch]:
        parts.append(counted(len(changes), "change"))
    return " + ".join(parts)


def work_label(recipe: Recipe, until: StageName) -> str:
    """Return what a run does last, such as "2 test files" or "only build"."""
    if until == StageName.TEST:
        return workload_of(recipe).describe(recipe)
    return ONLY_UNTIL[until].lower()
