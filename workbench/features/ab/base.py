"""Side A when the user gave no sides: the recipe without its change."""

from typing import NamedTuple

from workbench.adapters.sources.bases import differs_from_its_commit, find_base, is_pull_request
from workbench.adapters.sources.fitting import FITTING
from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan

GIVE_SIDES = "Give a change, such as --xla ~/xla, or two sides with --a KEY=VALUE and --b KEY=VALUE."
_NAMES = {"xla": "XLA", "jax": "JAX"}
_CHANGES_ON_TOP = ("cherry_pick", "patch")


class Base(NamedTuple):
    # KEY=VALUE, which turn the recipe into its base.
    settings: list[str]
    label: str
    label_of_change: str


def with_fitting_jax(recipe: Recipe) -> Recipe:
    """Return the recipe with the JAX that goes with its XLA, where it names only that XLA."""
    names_only_xla = parse_source(recipe.xla).ref != PINNED and not recipe.jax and not recipe.plugin_repo
    return recipe.replace(jax=FITTING) if names_only_xla else recipe


def base_of(home: Home, plan: Plan, progress: ProgressCallback) -> Base:
    vault = Vault(home)
    settings = []
    jax = plan.sources.get("jax")
    if jax and parse_source(plan.recipe.jax).ref == FITTING:
        # Another JAX may fit the base better, and would be a second difference.
        settings.append(f"jax={SourceSpec(jax.repo, jax.commit)}")
    changed = _changed_sources(vault, plan)
    bases = [_base_of_source(home, vault, plan.recipe, name, source, progress) for name, source in changed.items()]
    for key in _CHANGES_ON_TOP:
        kept = [entry for entry in plan.recipe.value(key) if entry.partition(":")[0] not in changed]
        settings += [f"{key}={entry}" for entry in kept or [""]]
    return Base(
        settings + [setting for base in bases for setting in base.settings],
        label=", ".join(base.label for base in bases),
        label_of_change=", ".join(base.label_of_change for base in bases),
    )


def _changed_sources(vault: Vault, plan: Plan) -> dict[str, Source]:
    """Return XLA if it is a pull request, else those with edits, else the one whose last commit is the change."""
    sources = {name: source for name in _NAMES if (source := plan.sources.get(name)) and source.tree}
    if "xla" in sources and is_pull_request(sources["xla"]):
        return {"xla": sources["xla"]}
    changed = {
        name: source
        for name, source in sources.items()
        if is_pull_request(source) or _has_edits(vault, plan.recipe, name, source)
    }
    if changed:
        return changed
    for name, source in sources.items():
        if plan.recipe.value(name) and not source.pinned:
            return {name: source}
    raise BadInput("This recipe has no change to hold against a base.", GIVE_SIDES)


def _picks_on(recipe: Recipe, name: str) -> list[str]:
    return [entry for key in _CHANGES_ON_TOP for entry in recipe.value(key) if entry.startswith(f"{name}:")]


def _has_edits(vault: Vault, recipe: Recipe, name: str, source: Source) -> bool:
    return bool(_picks_on(recipe, name)) or differs_from_its_commit(vault, source)


def _base_of_source(
    home: Home, vault: Vault, recipe: Recipe, name: str, source: Source, progress: ProgressCallback
) -> Base:
    title = f"{_NAMES[name]} {source.commit[:10]}"
    if _has_edits(vault, recipe, name, source) and not is_pull_request(source):
        settings = [] if source.pinned else [f"{name}={SourceSpec(source.repo, source.commit)}"]
        return Base(settings, title, f"{title} with {', '.join(_picks_on(recipe, name)) or 'the edits'}")
    base = find_base(home, vault, source, progress, instead=f"name the base with --a {name}=REF")
    if base is None:
        raise BadInput(f"{title} is the first commit, so it has no base.", GIVE_SIDES)
    relation = "the merge base" if is_pull_request(source) else "the parent"
    label = f"{_NAMES[name]} {base.commit[:10]}, {relation}"
    change = f"{title}, {source.named_ref}" if source.named_ref else title
    return Base([f"{name}={SourceSpec(base.repo, base.commit)}"], label, change)
