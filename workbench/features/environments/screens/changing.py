"""Changing an environment's wheels from the app."""

from collections.abc import Callable

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.envs.environment import Environment
from workbench.base.errors import BadInput
from workbench.base.process import Console, PlainConsole
from workbench.base.text import day_and_time
from workbench.engine.records.record import Record
from workbench.engine.runs import switch
from workbench.features.environments.wheel_sets import WheelSet, earlier_wheel_sets
from workbench.tui.dialogs import Choice, Confirm, Picker
from workbench.tui.pages.page import Page
from workbench.tui.pages.run import RunPage


def change_environment(
    page: Page, environment: Environment, change: Callable[[Environment, Console], object], done: str
) -> None:
    """Change an environment, after asking if it is the user's own. `done` starts the notice."""
    host = page.host

    def changed(_result: object) -> None:
        host.tell(f"{done} '{environment.spec.name}'.")
        page.reload()

    def begin() -> None:
        host.in_background(page, lambda: change(environment, PlainConsole(host.tell)), changed)

    if environment.spec.is_ours:
        begin()
    else:
        host.show(Confirm("Change your own environment?", f"This installs into {environment.spec.python}.", begin))


def go_back(page: RunPage) -> None:
    """Offer the wheels of earlier runs, and give the chosen ones to their environment."""
    host = page.host
    selected = page.shown_record.id if page.shown_record else None

    def offer(sets: list[WheelSet]) -> None:
        if not sets:
            raise BadInput("No run's wheels are stored.", "Press r to build some.")
        records = {str(found.record.id): found.record for found in sets}
        usual = [index for index, found in enumerate(sets) if not found.is_installed]
        first = next((index for index in usual if sets[index].record.id == selected), usual[0] if usual else 0)
        picker = Picker(
            "Install the wheels of a run",
            [_choice_of(found) for found in sets],
            hint="Type a day, such as yesterday, or part of a subject",
            cursor=first,
        )
        host.show(picker, lambda number: _install(page, records[number]))

    host.in_background(page, lambda: earlier_wheel_sets(host.home, selected), offer, holds_keys=True)


def _choice_of(found: WheelSet) -> Choice:
    record = found.record
    source = record.telling_source
    name = source.named_ref if source else ""
    note = f"{record.mark} {name or record.telling_commit[:7]} {found.subject or record.outcome()}"
    if found.is_installed:
        note = f"(installed) {note}"
    return Choice(str(record.id), f"Run {record.id}, {day_and_time(record.created)}", note)


def _install(page: Page, record: Record) -> None:
    def install(environment: Environment, console: Console) -> None:
        switch.switch(environment, record.wheels, console, record.id)

    page.host.in_background(
        page,
        lambda: named_environment(page.host.home, record.env.name if record.env else ""),
        lambda environment: change_environment(page, environment, install, f"The wheels of run {record.id} are now in"),
    )
