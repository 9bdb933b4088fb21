"""A walkthrough as its file describes it."""

from pathlib import Path

import msgspec

from workbench.base.errors import BadInput, suggest
from workbench.base.typed_files import TypedToml, expand_path, pattern_problem
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override

FIRST_DAY = Path(__file__).with_name("first_day.toml")
PRACTICE = "practice"
_SEE_THE_MANUAL = "See Walkthroughs in docs/reference.md."
_SCREENS = "commits recipe tests runs run results dumps wheels machine bisect bisection matrix grid"
_CHOICES = {
    "screen": _SCREENS.split(),
    "stage": tuple(StageName),
    "status": ("running", "passed", "failed", "cancelled"),
}


class Done(msgspec.Struct, frozen=True):
    """What the user must have done. All that is given must hold, and with nothing given a key moves on."""

    screen: str = ""
    action: str = ""
    # By key, a pattern that the recipe's value holds.
    recipe: dict[str, str] = {}
    # Of the newest run since the step began, or with `same_run` since the step before it began.
    status: str = ""
    stage: str = ""
    log: str = ""
    finding: str = ""
    same_run: bool = False
    edited: bool = False
    culprit: bool = False


class Edit(msgspec.Struct, frozen=True):
    """`file` is relative to the recipe's folder. It is made once the file matches `made`, or else holds `new`."""

    file: str
    old: str
    new: str
    made: str = ""


class Lesson(msgspec.Struct, frozen=True):
    title: str
    text: str
    command: str = ""
    done: Done = Done()
    edit: Edit | None = None
    # Laid over the recipe as the step begins.
    flags: dict[str, object] = {}


class Walkthrough(msgspec.Struct, frozen=True):
    title: str
    recipe: str
    steps: list[Lesson]


def load_walkthrough(path: Path) -> Walkthrough:
    file = TypedToml(path, ("title", "recipe", "step"))
    tables = file.values.get("step")
    if not isinstance(tables, list) or not tables:
        raise file.error("step", "a walkthrough needs steps", "Write [[step]], then its title and text.")
    steps = [_lesson(file, table, number) for number, table in enumerate(tables, 1)]
    recipe = str(file.values.get("recipe", PRACTICE)).strip()
    place = PRACTICE if recipe.lower() == PRACTICE else expand_path(recipe, path.absolute().parent)
    return Walkthrough(str(file.values.get("title", path.stem)).strip(), place, steps)


def _lesson(file: TypedToml, table: object, number: int) -> Lesson:
    try:
        lesson = msgspec.convert(table, Lesson)
    except msgspec.ValidationError as error:
        raise BadInput(f"{file.path}, step {number}: {error}.", _SEE_THE_MANUAL) from None
    for pattern in (*lesson.done.recipe.values(), lesson.done.log, lesson.edit.made if lesson.edit else ""):
        if problem := pattern_problem(pattern):
            raise BadInput(f"{file.path}, step {number}: {problem}.", _SEE_THE_MANUAL)
    assert isinstance(table, dict)
    written = [(table, Lesson), (table.get("done", {}), Done), (table.get("edit", {}), Edit)]
    known = [(given, kind.__struct_fields__) for given, kind in written]
    for given, keys in (*known, (lesson.flags, KEYS), (lesson.done.recipe, KEYS)):
        if unknown := [key for key in given if key not in keys]:
            raise file.error(unknown[0], f"unknown key '{unknown[0]}' in step {number}", suggest(unknown[0], keys))
    names = {key: getattr(lesson.done, key).strip().lower() for key in (*_CHOICES, "action", "finding")}
    for key, choices in _CHOICES.items():
        if names[key] not in ("", *choices):
            raise file.error(key, f"there is no {key} '{names[key]}'", suggest(names[key], choices))
    try:
        override(Recipe(), lesson.flags, file.path.parent)
    except BadInput as error:
        raise BadInput(f"{file.path}, step {number}: {error.message}", error.fix) from None
    if lesson.done.edited and lesson.edit is None:
        raise file.error("edited", f"step {number} waits for an edit that it does not describe", "Add its edit table.")
    return msgspec.structs.replace(lesson, done=msgspec.structs.replace(lesson.done, **names))
