"""The first start: the practice project, or the real repositories."""

from pathlib import Path

from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.spec import SourceSpec, parse_source
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.tui.dialogs import Choice, Picker

_PRACTICE, TOUR = "practice", "tour"


def welcome_dialog() -> Picker:
    choices = [
        Choice(_PRACTICE, "The practice project", "builds in seconds and needs no GPU"),
        Choice(TOUR, "The tour", "learn the whole loop on it, in ten minutes"),
        Choice("jax-ml/jax", "jax-ml/jax", "upstream JAX"),
        Choice("ROCm/jax", "ROCm/jax", "AMD's release branches"),
        Choice("ROCm/rocm-jax", "ROCm/rocm-jax", "AMD's plugin, for JAX 0.6 to 0.9.2"),
    ]
    intro = "Pick commits, build the wheels, and test them on your AMD GPU.\nWhat would you like to work on?"
    return Picker(
        "Welcome to the workbench", choices, intro=intro, hint="Or type a URL or a clone's path", typed_note="open it"
    )


def first_recipe(home: Home, choice: str) -> Recipe:
    if choice != _PRACTICE:
        spec = parse_source(Recipe.jax.parse(choice, Path.cwd()))
        spec = spec if spec.repo else SourceSpec(choice, "HEAD")
        locate(home, spec.repo)
        return Recipe(jax=str(spec))
    from workbench.features.tour.practice.project import is_practice_project, write_practice_project

    folder = home.data / _PRACTICE
    return load_recipe(folder / "recipe.toml" if is_practice_project(folder) else write_practice_project(folder))
