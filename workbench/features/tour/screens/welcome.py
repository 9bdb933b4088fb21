"""The first start: the clone that the user is in, the practice project, the tour, or the real repositories."""

from functools import partial
from pathlib import Path

from workbench.adapters.sources.spec import split_source
from workbench.base.typed_files import is_path
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.labels import short_path
from workbench.features.tour.first_choices import (
    PRACTICE,
    Clone,
    clone_around,
    first_recipe,
    is_practice,
    leaves_practice,
    recipe_for_clone,
    uses_clone,
    without_practice,
)
from workbench.features.tour.screens.guide import Guide
from workbench.tui.dialogs import Choice, Picker
from workbench.tui.extension import AppExtension
from workbench.tui.host import Workbench

_TOUR = "tour"
_CLONE = "this clone"
_CHOICES = [
    Choice(PRACTICE, "The practice project", "builds in seconds and needs no GPU"),
    Choice(_TOUR, "The tour", "learn the whole loop on it, in ten minutes"),
    Choice("jax-ml/jax", "jax-ml/jax", "upstream JAX"),
    Choice("ROCm/jax", "ROCm/jax", "AMD's release branches"),
    Choice("ROCm/rocm-jax", "ROCm/rocm-jax", "AMD's plugin, for JAX 0.6 to 0.9.2"),
]
# The first page is drawn before git is asked.
_SECONDS_BEFORE_LOOKING = 0.5


class Welcome(AppExtension):
    def on_start(self) -> None:
        host = self.host
        if host.state.is_touring:
            return
        if host.state.recipe is None:
            welcome(host)
        else:
            look = partial(host.in_background, host.tab, _clone_here, self._mention)
            host.tab.set_timer(_SECONDS_BEFORE_LOOKING, look)

    def _mention(self, clone: Clone | None) -> None:
        if clone and not uses_clone(self.host.recipe, clone):
            self.host.tell(f"You are in a clone of {clone.key.upper()} that the next run does not use. P offers it.")

    def ask_for_recipe(self) -> None:
        welcome(self.host)

    def adjust_recipe(self, earlier: Recipe, recipe: Recipe) -> Recipe:
        if not leaves_practice(earlier, recipe):
            return recipe
        self.host.tell("The practice project's backend, XLA and tests were dropped with it. u brings all back.")
        return without_practice(recipe)

    def header_words(self, recipe: Recipe) -> list[str]:
        return ["practice"] if is_practice(recipe) else []


def _clone_here() -> Clone | None:
    return clone_around(Path())


def welcome(host: Workbench) -> None:
    host.in_background(host.tab, _clone_here, partial(_offer_choices, host))


def _offer_choices(host: Workbench, clone: Clone | None) -> None:
    def begin(recipe: Recipe) -> None:
        repo = split_source(recipe.jax).repo
        host.use_recipe(recipe)
        if repo and not is_path(repo):
            # That screen fetches it, and shows how far that is.
            host.request_fetch(repo)
            host.go_to_tab("commits")
        else:
            host.open_tab_top("home")

    def choose(choice: str) -> None:
        guide = host.extension(Guide)
        if clone and choice == _CLONE:
            host.in_background(host.tab, partial(recipe_for_clone, clone, host.state.recipe), begin)
        elif choice != _TOUR:
            host.in_background(host.tab, partial(first_recipe, host.home, choice), begin)
        elif guide.tour is None:
            guide.begin()

    here = []
    if clone:
        here.append(Choice(_CLONE, f"This {clone.key.upper()} clone", f"{short_path(clone.path)}, with your edits"))
    picker = Picker(
        "Welcome to the workbench",
        [*here, *_CHOICES],
        intro="Pick commits, build the wheels, and test them on your AMD GPU.\nWhat would you like to work on?",
        hint="Or type a URL or a clone's path",
        typed_note="open it",
    )
    host.show(picker, choose)
