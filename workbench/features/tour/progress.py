"""How far the user has come in a walkthrough, and whether the current step is done."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from workbench.adapters.logs.diagnosis import Location
from workbench.adapters.logs.logfile import LogFile
from workbench.base.detached import claim_number, numbers_in
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import Stored, digest, load_to_change, save
from workbench.base.text import plain
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.features.bisect.model import BisectionFolder
from workbench.features.tour.practice.project import write_practice_project
from workbench.features.tour.walkthrough import FIRST_DAY, PRACTICE, Done, Lesson, load_walkthrough


class Place(Stored, kw_only=True):
    recipe_file: str
    step: int = 0
    # The newest run as the step before began, the newest as this one did, and the newest bisection then.
    runs_before: tuple[int, int] = (0, 0)
    bisections_before: int = 0
    # The recipe as the walkthrough was left, since the user may work on others meanwhile.
    recipe: Recipe | None = None


class Tour:
    def __init__(self, home: Home, file: str = "", *, restart: bool = False) -> None:
        """`file` is a team's own walkthrough. A finished one starts again."""
        self.home, self.file = home, file
        self.walkthrough = load_walkthrough(Path(file) if file else FIRST_DAY)
        self._saved = home.data / "tours" / f"{digest(file)}.json"
        place = None if restart else load_to_change(self._saved, Place)
        self.is_new = not (place and place.step < len(self.walkthrough.steps) and Path(place.recipe_file).exists())
        if place and not self.is_new:
            self.place = place
            return
        recipe_file = Path(self.walkthrough.recipe)
        if self.walkthrough.recipe == PRACTICE:
            # A copy of its own each time, so that no earlier edit is in the way, and none is lost.
            recipe_file = write_practice_project(self._saved.parent / str(claim_number(self._saved.parent)))
        self.place = Place(recipe_file=str(recipe_file), step=-1)
        self.move_on(load_recipe(recipe_file))

    @property
    def lesson(self) -> Lesson | None:
        return next(iter(self.walkthrough.steps[self.place.step :]), None)

    @property
    def recipe(self) -> Recipe:
        return self.place.recipe or load_recipe(Path(self.place.recipe_file))

    def move_on(self, recipe: Recipe) -> None:
        place = self.place
        place.step += 1
        place.runs_before = (place.runs_before[1], max(run_numbers(self.home), default=0))
        place.bisections_before = max(numbers_in(BisectionFolder.parent(self.home)), default=0)
        self.remember(override(recipe, self.lesson.flags, Path(place.recipe_file).parent) if self.lesson else recipe)

    def remember(self, recipe: Recipe) -> None:
        self.place.recipe = recipe
        save(self._saved, self.place)

    def is_done(self, screen: str, actions: Collection[str], recipe: Recipe) -> bool:
        """`actions` are those that the user has taken since the step began."""
        if self.lesson is None or (done := self.lesson.done) == Done():
            return False
        return (
            done.screen in ("", screen)
            and done.action in ("", *actions)
            and all(re.search(pattern, _as_text(recipe.value(key))) for key, pattern in done.recipe.items())
            and (not done.edited or self._is_edited())
            and (not done.culprit or self._has_culprit())
            and (not (done.status or done.stage or done.log or done.finding) or self._has_run(done))
        )

    def _has_run(self, done: Done) -> bool:
        newest = max(run_numbers(self.home), default=0)
        folder = RunFolder(self.home, newest)
        if newest <= self.place.runs_before[not done.same_run] or (record := folder.read()) is None:
            return False
        return (
            done.status in ("", record.status)
            and (not done.stage or record.has_passed(StageName(done.stage)))
            and done.finding in ("", *(finding.id for finding in record.findings))
            and (not done.log or _log_holds(folder.log, done.log))
        )

    def _has_culprit(self) -> bool:
        newest = next(BisectionFolder.all(self.home), None)
        return newest is not None and newest.id > self.place.bisections_before and newest.culprit is not None

    def _edited_file(self) -> tuple[Path, str]:
        if self.lesson is None or self.lesson.edit is None:
            raise BadInput("This step has no edit to make.")
        path = Path(self.place.recipe_file).parent / self.lesson.edit.file
        return path, path.read_text(errors="replace")

    def _is_edited(self) -> bool:
        assert self.lesson and self.lesson.edit
        with suppress(OSError):
            return (
                re.search(self.lesson.edit.made or re.escape(self.lesson.edit.new), self._edited_file()[1]) is not None
            )
        return False

    def place_of_edit(self) -> Location:
        path, text = self._edited_file()
        assert self.lesson and self.lesson.edit
        return Location(str(path), text.partition(self.lesson.edit.old)[0].count("\n") + 1, 1)

    def make_edit(self) -> None:
        path, text = self._edited_file()
        assert self.lesson and self.lesson.edit
        if not path.resolve().is_relative_to(self._saved.parent.resolve()):
            raise BadInput(f"{path} is yours, and the workbench never changes it.", "Press E to edit it yourself.")
        if self.lesson.edit.old not in text:
            raise BadInput(
                f"{path.name} no longer has the line to change.", "Press E to edit it, or Ctrl+N to move on."
            )
        path.write_text(text.replace(self.lesson.edit.old, self.lesson.edit.new, 1))


def _as_text(value: object) -> str:
    return " ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _log_holds(path: Path, pattern: str) -> bool:
    log = LogFile(path)
    try:
        return any(re.search(pattern, plain(data.decode(errors="replace")), re.MULTILINE) for _, data in log.chunks(0))
    finally:
        log.close()
