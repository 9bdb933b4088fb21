"""Which keys a form shows, in which groups, and which of those start folded."""

from collections.abc import Sequence
from typing import NamedTuple

from workbench.base.vocabulary import StageName
from workbench.engine.features import selected_workloads
from workbench.engine.recipe.keys import KEYS, Group, keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.tui.form.work import WORK

_ALWAYS_OPEN = (Group.SOURCE, Group.HARDWARE, Group.BUILD)


class Section(NamedTuple):
    title: str
    # The names of its keys.
    names: Sequence[str]
    folds: bool = False


def work_section(recipe: Recipe, until: StageName) -> Section:
    """Return the "Do" field, with the keys of the workload that it has chosen."""
    names = selected_workloads(recipe)[0].form_fields if until == StageName.TEST else ()
    return Section(Group.WORKLOAD, [WORK, *names])


def recipe_sections(recipe: Recipe, until: StageName) -> list[Section]:
    by_group: dict[str, list[str]] = {group: [] for group in Group if group != Group.OTHERS}
    for name in keys_only_for(""):
        if KEYS[name].FITS_ONE_LINE:
            by_group.setdefault(KEYS[name].group, []).append(name)
    sections = [Section(group, by_group.pop(group)) for group in _ALWAYS_OPEN]
    del by_group[Group.WORKLOAD]
    titles = sorted(by_group, key=lambda title: title == Group.OTHERS)
    return [*sections, work_section(recipe, until), *(Section(title, by_group[title], folds=True) for title in titles)]
