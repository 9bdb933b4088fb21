"""The first start: the practice project, the tour, or the real repositories."""

from pathlib import Path

from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.spec import SourceSpec, parse_source
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.features.tour.practice.project import is_practice_project, write_practice_project
from workbench.features.tour.screens.guide import Guide
from workbench.tui.dialogs import Choice, Picker
from workbench.tui.extension import AppExtension
from workbench.tui.host import Workbench

_PRACTICE = "practice"
_TOUR = "tour"
_CHOICES = [
    Choice(_PRACTICE, "The practice project", "builds in seconds and needs no GPU"),
    Choice(_TOUR, "The tour", "learn the whole loop on it, in ten minutes"),
    Choice("jax-ml/jax", "jax-ml/jax", "upstream JAX"),
    Choice("ROCm/jax", "ROCm/jax", "AMD's release branches"),
    Choice("ROCm/rocm-jax", "ROCm/rocm-jax", "AMD's plugin, for JAX 0.6 to 0.9.2"),
]


class Welcome(AppExtension):
    def on_start(self) -> None:
        if self.host.state.recipe is None and not self.host.state.is_touring:
            welcome(self.host)

    def ask_for_recipe(self) -> None:
        welcome(self.host)

    def header_words(self, recipe: Recipe) -> list[str]:
        return ["practice"] if recipe.plugin_package == "jax-practice" else []


def welcome(host: Workbench) -> None:
    def begin(recipe: Recipe) -> None:
        host.request_fetch(parse_source(recipe.jax).repo)
        host.use_recipe(recipe)
        host.go_to_tab("commits")

    def choose(choice: str) -> None:
        guide = host.extension(Guide)
        if choice != _TOUR:
            host.in_background(host.tab, lambda: _first_recipe(host.home, choice), begin)
        elif guide.tour is None:
            guide.begin()

    picker = Picker(
        "Welcome to the workbench",
        _CHOICES,
        intro="Pick commits, build the wheels, and test them on your AMD GPU.\nWhat would you like to work on?",
        hint="Or type a URL or a clone's path",
        typed_note="open it",
    )
    host.show(picker, choose)


def _first_recipe(home: Home, choice: str) -> Recipe:
    if choice == _PRACTICE:
        folder = home.data / _PRACTICE
        return load_recipe(folder / "recipe.toml" if is_practice_project(folder) else write_practice_project(folder))
    spec = parse_source(Recipe.jax.parse(choice, Path.cwd()))
    if not spec.repo:
        spec = SourceSpec(choice, "HEAD")
    # A path that is no repository is refused here.
    locate(home, spec.repo)
    return Recipe(jax=str(spec))
