"""The recipes that the welcome offers, and leaving the practice project's."""

from pathlib import Path
from typing import NamedTuple

from workbench.adapters.sources.fitting import FITTING
from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.spec import SourceSpec, parse_source, split_source
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.features.tour.practice.project import is_practice_project, write_practice_project

PRACTICE = "practice"
_PRACTICE_PLUGIN = "jax-practice"
# The keys of the practice project's recipe, none of which fits a real JAX.
_PRACTICE_KEYS = ("xla", "backend", "plugin_package", "prebuilt_version", "suites", "suite", "test", "command")


class Clone(NamedTuple):
    # The recipe's key for it: "jax" or "xla".
    key: str
    path: str


def clone_around(folder: Path) -> Clone | None:
    """Return the clone of JAX or XLA that a folder is in."""
    top = Repository(folder).work_tree
    if top is None:
        return None
    if (top / "build/build.py").is_file() and (top / "third_party/xla").is_dir():
        return Clone("jax", str(top))
    is_workspace = (top / "WORKSPACE").is_file() or (top / "MODULE.bazel").is_file()
    return Clone("xla", str(top)) if is_workspace and (top / "xla").is_dir() else None


def is_practice(recipe: Recipe) -> bool:
    return recipe.plugin_package == _PRACTICE_PLUGIN


def uses_clone(recipe: Recipe, clone: Clone) -> bool:
    return split_source(recipe.value(clone.key)).repo == clone.path


def recipe_for_clone(clone: Clone, current: Recipe | None) -> Recipe:
    """Return a recipe that builds the clone's working tree, with the user's other choices if they still fit."""
    project = Path(clone.path).parent
    if is_practice_project(project):
        current = load_recipe(project / "recipe.toml")
    elif current is None or is_practice(current):
        current = Recipe(jax=FITTING)
    return current.replace(**{clone.key: clone.path})


def first_recipe(home: Home, choice: str) -> Recipe:
    """Return the recipe for the practice project, or for a repository that the user has named."""
    if choice == PRACTICE:
        folder = home.data / PRACTICE
        return load_recipe(folder / "recipe.toml" if is_practice_project(folder) else write_practice_project(folder))
    spec = parse_source(Recipe.jax.parse(choice, Path.cwd()))
    if not spec.repo:
        spec = SourceSpec(choice, "HEAD")
    # A path that is no repository is refused here.
    locate(home, spec.repo)
    if spec.ref is None and (clone := clone_around(Path(spec.repo))):
        return recipe_for_clone(clone, None)
    return Recipe(jax=str(spec))


def leaves_practice(earlier: Recipe, recipe: Recipe) -> bool:
    """Return whether the user has given the practice project's recipe another repository as its JAX."""
    is_another_repository = split_source(earlier.jax).repo != split_source(recipe.jax).repo
    return is_practice(earlier) and is_another_repository and earlier.without("jax") == recipe.without("jax")


def without_practice(recipe: Recipe) -> Recipe:
    return recipe.without(*_PRACTICE_KEYS)
