"""How far the user has come in a walkthrough, and whether the current step is done."""

import re
from collections.abc import Collection
from pathlib import Path

from workbench.adapters.logs.diagnosis import Location
from workbench.adapters.logs.logfile import LogFile
from workbench.base.detached import claim_number, numbers_in
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import digest, load_to_change, save
from workbench.base.text import plain
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.features.bisect.model import BisectionFolder
from workbench.features.tour.model import NewestRuns, Place
from workbench.features.tour.practice.project import write_practice_project
from workbench.features.tour.walkthrough import FIRST_DAY, PRACTICE, Done, Edit, Lesson, load_walkthrough

# The tour has gained steps since version 0.1.0, just before the one that had this index and this title then.
_FIRST_MOVED_STEP = 10
_FIRST_MOVED_TITLE = "Mark a good and a bad commit"


class Tour:
    def __init__(self, home: Home, file: str = "", *, restart: bool = False) -> None:
        """Open a walkthrough where it was left, or begin it if it was finished. `file` is a team's own."""
        self.home = home
        self.file = file
        self.walkthrough = load_walkthrough(Path(file) if file else FIRST_DAY)
        self._tours_folder = home.data / "tours"
        self._place_file = self._tours_folder / f"{digest(file)}.json"
        place = None if restart else self._place_to_resume()
        self.is_new = place is None
        # A new tour stands before its first step, and enters that like any other.
        self.place = place or Place(recipe_file=str(self._first_recipe_file()), step=-1)
        if self.is_new:
            self.move_on(self.recipe)

    def _place_to_resume(self) -> Place | None:
        place = load_to_change(self._place_file, Place)
        if place is None or not Path(place.recipe_file).exists():
            return None
        titles = [lesson.title for lesson in self.walkthrough.steps]
        if titles.count(place.title) == 1:
            place.step = titles.index(place.title)
        elif not self.file and not place.title and place.step >= _FIRST_MOVED_STEP:
            place.step += titles.index(_FIRST_MOVED_TITLE) - _FIRST_MOVED_STEP
        return place if place.step < len(titles) else None

    def _first_recipe_file(self) -> Path:
        """Return the walkthrough's recipe, after writing a practice project if it asks for one."""
        if self.walkthrough.recipe != PRACTICE:
            return Path(self.walkthrough.recipe)
        # A copy of its own each time, so that no earlier edit is in the way, and none is lost.
        return write_practice_project(self._tours_folder / str(claim_number(self._tours_folder)))

    @property
    def lesson(self) -> Lesson | None:
        """The current step, or None after the last."""
        steps = self.walkthrough.steps
        return steps[self.place.step] if self.place.step < len(steps) else None

    @property
    def recipe(self) -> Recipe:
        return self.place.recipe or load_recipe(Path(self.place.recipe_file))

    @property
    def _recipe_folder(self) -> Path:
        return Path(self.place.recipe_file).parent

    def move_on(self, recipe: Recipe) -> None:
        """Begin the next step, with its flags laid over the user's `recipe`."""
        place = self.place
        place.step += 1
        place.runs_before = NewestRuns(previous_step=place.runs_before.this_step, this_step=self._newest_run())
        place.bisections_before = max(numbers_in(BisectionFolder.parent(self.home)), default=0)
        if self.lesson:
            recipe = override(recipe, self.lesson.flags, self._recipe_folder)
        self.remember(recipe)

    def remember(self, recipe: Recipe) -> None:
        """Save the user's place, with the recipe to go on with."""
        self.place.recipe = recipe
        self.place.title = self.lesson.title if self.lesson else ""
        save(self._place_file, self.place)

    def is_done(self, screen: str, actions: Collection[str], recipe: Recipe) -> bool:
        """Return whether the user has done all that the step waits for. `actions` are theirs since it began."""
        # A step that waits for nothing ends with a key.
        if self.lesson is None or self.lesson.done == Done():
            return False
        done = self.lesson.done
        if done.screen and done.screen != screen:
            return False
        if done.action and done.action not in actions:
            return False
        return _recipe_matches(recipe, done.recipe) and self._has_done_the_work(done)

    def _has_done_the_work(self, done: Done) -> bool:
        """Return whether the edit, the culprit and the run that the step waits for are there."""
        if done.edited and not self._is_edited():
            return False
        if done.culprit and not self._has_culprit():
            return False
        return not done.waits_for_a_run or self._has_run(done)

    def _newest_run(self) -> int:
        return max(run_numbers(self.home), default=0)

    def _has_run(self, done: Done) -> bool:
        """Return whether the newest run is new enough, and is as the step wants it."""
        before = self.place.runs_before
        too_old = before.previous_step if done.same_run else before.this_step
        folder = RunFolder(self.home, self._newest_run())
        if folder.id <= too_old or (record := folder.read()) is None:
            return False
        if done.status and record.status != done.status:
            return False
        if done.stage and not record.has_passed(StageName(done.stage)):
            return False
        if done.finding and done.finding not in [finding.id for finding in record.findings]:
            return False
        return not done.log or _log_matches(folder.log, done.log)

    def _has_culprit(self) -> bool:
        newest = next(BisectionFolder.all(self.home), None)
        return newest is not None and newest.id > self.place.bisections_before and newest.culprit is not None

    def _edit(self) -> Edit:
        if self.lesson is None or self.lesson.edit is None:
            raise BadInput("This step has no edit to make.")
        return self.lesson.edit

    def _is_edited(self) -> bool:
        edit = self._edit()
        try:
            text = (self._recipe_folder / edit.file).read_text(errors="replace")
        except OSError:
            return False
        return re.search(edit.made or re.escape(edit.new), text) is not None

    def place_of_edit(self) -> Location:
        """Return the file and the line that the step wants changed."""
        edit = self._edit()
        path = self._recipe_folder / edit.file
        text_before = path.read_text(errors="replace").partition(edit.old)[0]
        return Location(str(path), text_before.count("\n") + 1, 1)

    def make_edit(self) -> None:
        """Make the step's edit for the user. Only a practice project of the tour's own is ever changed."""
        edit = self._edit()
        path = self._recipe_folder / edit.file
        text = path.read_text(errors="replace")
        if not path.resolve().is_relative_to(self._tours_folder.resolve()):
            raise BadInput(f"{path} is yours, and the workbench never changes it.", "Press E to edit it yourself.")
        if edit.old not in text:
            fix = "Press E to edit it, or Ctrl+N to move on."
            raise BadInput(f"{path.name} no longer has the line to change.", fix)
        path.write_text(text.replace(edit.old, edit.new, 1))


def _recipe_matches(recipe: Recipe, patterns: dict[str, str]) -> bool:
    return all(re.search(pattern, _as_text(recipe.value(key))) for key, pattern in patterns.items())


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return " ".join(value) if isinstance(value, list) else str(value)


def _log_matches(path: Path, pattern: str) -> bool:
    log = LogFile(path)
    try:
        return any(re.search(pattern, plain(data.decode(errors="replace")), re.MULTILINE) for _, data in log.chunks(0))
    finally:
        log.close()
