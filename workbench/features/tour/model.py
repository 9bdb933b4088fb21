"""What is stored about a walkthrough that the user has begun."""

from typing import NamedTuple

from workbench.base.storage import Stored
from workbench.engine.recipe.model import Recipe


class NewestRuns(NamedTuple):
    """The number of the newest run as each of two steps began. Only a later run can complete a step."""

    previous_step: int = 0
    this_step: int = 0


class Place(Stored, kw_only=True):
    recipe_file: str
    # Counted from 0.
    step: int = 0
    # That step's title, by which it is found again when others have been added. Version 0.1.0 did not keep it.
    title: str = ""
    runs_before: NewestRuns = NewestRuns()
    # The number of the newest bisection as this step began.
    bisections_before: int = 0
    # The recipe as the walkthrough was left, since the user may work on others meanwhile.
    recipe: Recipe | None = None
