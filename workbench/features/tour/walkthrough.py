"""A walkthrough as its file describes it."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import msgspec

from workbench.base.errors import BadInput, suggest
from workbench.base.typed_files import TypedToml, expand_path, pattern_problem
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import all_pages
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override

FIRST_DAY = Path(__file__).with_name("first_day.toml")
PRACTICE = "practice"
_SEE_THE_MANUAL = "See Walkthroughs in docs/reference.md."
_CHOICES = {
    "stage": tuple(StageName),
    "status": (Status.RUNNING, Status.PASSED, Status.FAILED, Status.CANCELLED),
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

    @property
    def waits_for_a_run(self) -> bool:
        return bool(self.status or self.stage or self.log or self.finding)


class Edit(msgspec.Struct, frozen=True):
    """`file` is relative to the recipe's folder. It is made once the file matches `made`, or else holds `new`."""

    file: str
    old: str
    new: str
    made: str = ""


class Lesson(msgspec.Struct, frozen=True):
    """One [[step]] of the file."""

    title: str
    text: str
    command: str = ""
    done: Done = Done()
    edit: Edit | None = None
    # Laid over the recipe as the step begins.
    flags: dict[str, object] = {}


class Walkthrough(msgspec.Struct, frozen=True):
    title: str
    # The path of a recipe file, or PRACTICE.
    recipe: str
    steps: list[Lesson]


def load_walkthrough(path: Path) -> Walkthrough:
    """Read a walkthrough's file, and raise BadInput for any mistake in it."""
    file = TypedToml(path, ("title", "recipe", "step"))
    tables = file.values.get("step")
    if not isinstance(tables, list) or not tables:
        raise file.error("step", "a walkthrough needs steps", "Write [[step]], then its title and text.")
    steps = [_read_lesson(file, table, number) for number, table in enumerate(tables, 1)]
    recipe = str(file.values.get("recipe", PRACTICE)).strip()
    recipe = PRACTICE if recipe.lower() == PRACTICE else expand_path(recipe, path.absolute().parent)
    title = str(file.values.get("title", path.stem)).strip()
    return Walkthrough(title, recipe, steps)


def _read_lesson(file: TypedToml, table: Any, number: int) -> Lesson:
    where = f"{file.path}, step {number}"
    try:
        lesson = msgspec.convert(table, Lesson)
    except msgspec.ValidationError as error:
        raise BadInput(f"{where}: {error}.", _SEE_THE_MANUAL) from None
    _check_patterns(lesson, where)
    _check_keys(file, table, number)
    done = _with_checked_names(file, lesson.done)
    try:
        override(Recipe(), lesson.flags, file.path.parent)
    except BadInput as error:
        raise BadInput(f"{where}: {error.message}", error.fix) from None
    if done.edited and lesson.edit is None:
        raise file.error("edited", f"step {number} waits for an edit that it does not describe", "Add its edit table.")
    return msgspec.structs.replace(lesson, done=done)


def _check_patterns(lesson: Lesson, where: str) -> None:
    patterns = [*lesson.done.recipe.values(), lesson.done.log]
    if lesson.edit:
        patterns.append(lesson.edit.made)
    for pattern in patterns:
        if problem := pattern_problem(pattern):
            raise BadInput(f"{where}: {problem}.", _SEE_THE_MANUAL)


def _check_keys(file: TypedToml, table: dict[str, Any], number: int) -> None:
    """Raise for the first unknown key of a step's tables, with its line and the nearest known key."""

    def check(given: Iterable[str], known: Collection[str]) -> None:
        for key in given:
            if key not in known:
                raise file.error(key, f"unknown key '{key}' in step {number}", suggest(key, known))

    done = table.get("done", {})
    check(table, Lesson.__struct_fields__)
    check(done, Done.__struct_fields__)
    check(table.get("edit", {}), Edit.__struct_fields__)
    check(table.get("flags", {}), KEYS)
    check(done.get("recipe", {}), KEYS)


def _with_checked_names(file: TypedToml, done: Done) -> Done:
    """Return `done` with its names in lower case. Raise for a screen, a stage or a status that does not exist."""
    choices_by_key = {"screen": [page.id for page in all_pages()], **_CHOICES}
    names = {key: getattr(done, key).strip().lower() for key in (*choices_by_key, "action", "finding")}
    for key, choices in choices_by_key.items():
        if names[key] and names[key] not in choices:
            raise file.error(key, f"there is no {key} '{names[key]}'", suggest(names[key], choices))
    return msgspec.structs.replace(done, **names)
