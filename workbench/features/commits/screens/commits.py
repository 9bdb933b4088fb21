"""The Commits screen: JAX and XLA side by side."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.sources import history, remotes
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.upstream.releases import JAX_REPOSITORIES, XLA_REPOSITORIES
from workbench.base.text import one_line
from workbench.engine.recipe.keys import KEYS
from workbench.features.bisect.options import BisectOptions
from workbench.features.commits.chosen import (
    PINNED_ROW,
    WORKING_TREE,
    ChosenCommits,
    find_chosen_commits,
    is_real_commit,
)
from workbench.features.commits.last_runs import LastRun, find_last_runs
from workbench.features.commits.screens.details import Details, Subject
from workbench.features.commits.screens.history_pane import HistoryPane, Side
from workbench.features.commits.service import browsed_ref
from workbench.tui.dialogs import Choice, DiffDialog, Picker
from workbench.tui.pages.page import Page
from workbench.tui.painter import Part
from workbench.tui.poller import Poller
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.table_rows import Column

# The recipe's keys for the two ends of a bisection, and their signs in the list.
_END_SIGNS = {"good": "+", "bad": "-"}

_COMMIT = Column("  Commit", 9)
_DATE = Column("Date", 10, shown_from=86)
_AUTHOR = Column("Author", 14, shown_from=120)
_SUBJECT = Column("Subject", 10, grows=1)
_JAX_COLUMNS = [_COMMIT, Column("Run", 3), Column("Pin", 3), _DATE, _AUTHOR, _SUBJECT]
_XLA_COLUMNS = [_COMMIT, _DATE, _AUTHOR, _SUBJECT]


def _short(chosen: str) -> str:
    if chosen in (WORKING_TREE.commit, PINNED):
        return chosen
    return chosen[:10] or "…"


class CommitsScreen(Page):
    BINDINGS = [
        Binding("enter", "choose", "Choose", tooltip="Choose this commit"),
        Binding("b", "pick_ref", "Branch or tag", tooltip="Go to a branch, a tag or a pull request"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the commits"),
        Binding("O", "pick_repository", "Open repo", tooltip="Open another repository"),
        Binding("d", "diff", "Diff", tooltip="Show the commit's diff"),
        Binding("ctrl+r", "fetch", "Refresh", show=False, tooltip="Fetch the repository"),
        Binding("plus", "mark('good')", "Good", key_display="+", tooltip="Mark this commit good, for a bisection"),
        Binding("minus", "mark('bad')", "Bad", key_display="-", tooltip="Mark this commit bad, for a bisection"),
        Binding("p", "use_pin", "Pinned XLA", show=False, tooltip="Use the XLA that JAX pins"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the commit's hash"),
        Binding("escape", "clear_search", "Clear the search", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.jax = HistoryPane(Side.JAX, _JAX_COLUMNS, self._jax_cells)
        self.xla = HistoryPane(Side.XLA, _XLA_COLUMNS, self._xla_cells)
        self._details = Details()
        self._chosen_line = ChangingText(classes="one-line")
        self._sources = dict.fromkeys(Side, SourceSpec("", PINNED))
        # By side, the source that its cursor was last sent to.
        self._pointed_at: dict[Side, SourceSpec] = {}
        self._chosen = ChosenCommits()
        self._last_runs: dict[str, LastRun] = {}
        # Each pane says by itself why its repository can't be read.
        self._chosen_poller = Poller(self, self._read_chosen, self._show_chosen, failed=lambda _error: None)
        self._runs_poller = Poller(self, lambda: find_last_runs(self.host.home), self._show_last_runs)

    def body(self) -> ComposeResult:
        yield TwoColumns(self.jax, self.xla)
        yield self._details
        yield self._chosen_line

    @property
    def _pane(self) -> HistoryPane:
        """The side that has the focus, or that had it last."""
        if self.jax.has_focus_within:
            return self.jax
        return self.xla if self.xla.has_focus_within or self.xla.has_class("-current") else self.jax

    def _source(self, side: Side) -> SourceSpec:
        """Return the recipe's source, with its repository filled in."""
        spec = self._sources[side]
        return spec._replace(repo=spec.repo or self._usual_repo(side))

    def _usual_repo(self, side: Side) -> str:
        settings = self.host.home.settings
        if side == Side.JAX:
            return settings.jax_repo
        pin = self._chosen.pin
        return settings.xla_repo or (pin.repo if pin else "")

    # Reading

    def reload(self) -> None:
        if self.host.state.recipe is None:
            self.jax.rows.show([], empty="Press O to open a repository.")
            self.xla.rows.show([], empty="")
            return
        recipe = self.host.recipe

        def read() -> dict[Side, SourceSpec]:
            # Only the disk can tell a folder with an @ in its name from a repository and a ref.
            return {side: parse_source(recipe.value(side) or "HEAD") for side in Side}

        self.host.in_background(self, read, self._show_sources, only_latest="sources", holds_keys=True)

    def _show_sources(self, sources: dict[Side, SourceSpec]) -> None:
        self._sources = sources
        self._browse(self.jax)
        self._browse(self.xla)
        self._chosen_poller.restart()

    def on_history_pane_fetched(self) -> None:
        self.reload()

    def runs_changed(self) -> None:
        self._runs_poller.refresh()

    def _browse(self, pane: HistoryPane) -> None:
        spec = self._source(pane.side)
        if spec.repo:
            ref = browsed_ref(self.host.state.browsing, spec)
            pane.browse(spec.repo, ref, may_fetch=self.host.consume_fetch_request(spec.repo))
            if self._pointed_at.get(pane.side) != spec:
                self._pointed_at[pane.side] = spec
                pane.point_at(spec.ref or WORKING_TREE.commit)
        else:
            pane.border_title = pane.side.upper()
            message = "XLA's history shows here once a JAX commit is chosen. Press O to open one yourself."
            pane.rows.show([], empty=message)

    def _read_chosen(self) -> ChosenCommits:
        return find_chosen_commits(self.host.home, self._source(Side.JAX), self._source(Side.XLA))

    def _show_chosen(self, chosen: ChosenCommits) -> None:
        self._chosen = chosen
        if not self.xla.repo or self.xla.repo != self._source(Side.XLA).repo:
            self._browse(self.xla)
        about_pin = chosen.distance or (chosen.pin.commit[:10] if chosen.pin else "")
        line = self.host.paint(
            (" JAX ", "muted"),
            (_short(chosen.jax), "accent"),
            ("   XLA ", "muted"),
            (_short(chosen.xla), "accent"),
            f" ({about_pin})" if about_pin else "",
            ("   r runs it", "muted"),
        )
        self._chosen_line.update(line)
        self.jax.rows.refresh()
        self.xla.rows.refresh()
        self._runs_poller.refresh()

    def _show_last_runs(self, last_runs: dict[str, LastRun]) -> None:
        self._last_runs = last_runs
        self.jax.rows.refresh()

    # Drawing

    def _jax_cells(self, commit: Commit) -> list[Text]:
        paint = self.host.paint
        name, *others = self._cells(commit, self._chosen.jax)
        fared = Text()
        if run := self._last_runs.get(commit.commit):
            stored = "■" if run.has_stored_wheels else ""
            fared = paint((run.mark, run.status if run.executed else "muted"), (stored, "muted"))
        return [name, fared, paint(("↑" if self.jax.pin_before(commit) else "", "warning")), *others]

    def _xla_cells(self, commit: Commit) -> list[Text]:
        *others, subject = self._cells(commit, self._chosen.xla)
        pin = self._chosen.pin
        return [*others, self.host.paint(("pin " if pin and commit.commit == pin.commit else "", "success")) + subject]

    def _cells(self, commit: Commit, chosen: str) -> list[Text]:
        """Return the cells that both sides have."""
        paint = self.host.paint
        is_chosen = commit.commit == chosen
        marks = self._marks_of(commit, is_chosen)
        role = "accent" if is_chosen else "primary"
        if not is_real_commit(commit):
            return [paint(marks), Text(), Text(), paint((commit.commit, role), (f"  {commit.subject}", "muted"))]
        tags = "".join(f"[{tag}] " for tag in commit.tags)
        return [
            paint(marks, (commit.commit[:7], role)),
            paint((commit.date[:10], "muted")),
            paint((one_line(commit.author), "muted")),
            paint((tags, "warning"), one_line(commit.subject)),
        ]

    def _marks_of(self, commit: Commit, is_chosen: bool) -> Part:
        pointer = "▶" if is_chosen else " "
        for end, sign in _END_SIGNS.items():
            if self.host.recipe.value(end).endswith(f"@{commit.commit}"):
                return (pointer + sign, end)
        return (f"{pointer} ", "accent")

    def on_rows_highlighted(self) -> None:
        pane = self._pane
        commit = pane.rows.current
        if commit is None or pane.repository is None:
            self._details.show_subject(None)
        elif pane.side == Side.XLA:
            self._details.show_subject(Subject(pane.repository, commit, [], self._chosen.pin))
        else:
            self._details.show_subject(Subject(pane.repository, commit, self._facts_about(commit), None))

    def _facts_about(self, commit: Commit) -> list[str]:
        facts = []
        pin = self.jax.pin_of(commit)
        if pin and (earlier := self.jax.pin_before(commit)):
            facts.append(f"↑ Moves the pin of XLA from {earlier.commit[:10]} to {pin.commit[:10]}.")
        elif pin:
            facts.append(f"Pins {pin.repo} at {pin.commit[:10]}.")
        if run := self._last_runs.get(commit.commit):
            facts.append(run.describe())
        return facts

    # Choosing

    def action_choose(self) -> None:
        pane = self._pane
        if commit := pane.rows.current:
            self._remember_branch(pane.repo, pane.ref)
            self._set_source(pane.side, SourceSpec(pane.repo, None if commit is WORKING_TREE else commit.commit))

    def action_use_pin(self) -> None:
        self._set_source(Side.XLA, self._source(Side.XLA)._replace(ref=PINNED))

    def _remember_branch(self, repo: str, ref: str) -> None:
        self.host.remember(browsing=self.host.state.browsing | {repo: ref})

    def _set_source(self, side: Side, spec: SourceSpec) -> None:
        pin = self._chosen.pin
        is_in_pinned_repo = pin is not None and spec.repo == pin.repo and not spec.repo.startswith("/")
        # A pin that needs no clone of ours is left to Bazel to download.
        value = PINNED if spec.ref == PINNED and is_in_pinned_repo else str(spec)
        self.host.use_recipe(self.host.recipe.replace(**{side.value: value}))

    def action_mark(self, end: str) -> None:
        """Make the commit the good or the bad end of a bisection, or take that mark off it."""
        pane = self._pane
        commit = pane.rows.current
        if commit is None or not is_real_commit(commit):
            self.host.tell("Move to a commit to mark it.")
            return
        recipe = self.host.recipe
        marked_side = Side.XLA if recipe[BisectOptions].bisect_in == Side.XLA else Side.JAX
        if pane.side != marked_side:
            # The two marks must be on one side.
            recipe = recipe.without("good", "bad", "good_xla", "bad_xla", "bisect_in")
            if pane.side == Side.XLA:
                recipe = recipe.replace(bisect_in=Side.XLA.value)
        source = f"{pane.repo}@{commit.commit}"
        recipe = recipe.without(end) if recipe.value(end) == source else recipe.replace(**{end: source})
        self.host.use_recipe(recipe)
        if recipe[BisectOptions].good and recipe[BisectOptions].bad:
            self.host.tell("Both ends are marked. Press 7, then r.")

    # Looking around

    def action_search(self) -> None:
        self._pane.search.open()

    def action_clear_search(self) -> None:
        self._pane.search.action_dismiss()

    def action_copy(self) -> None:
        commit = self._pane.rows.current
        if commit and is_real_commit(commit):
            self.host.copy(commit.commit, "the hash")

    def action_diff(self) -> None:
        commit = self._pane.rows.current
        repository = self._pane.repository
        if commit is None or repository is None or commit is PINNED_ROW:
            self.host.tell("Move to a commit to see its diff.")
            return

        def read() -> str:
            if commit is WORKING_TREE:
                return history.uncommitted_diff(repository) or "No tracked file has edits."
            return history.describe_commit(repository, commit.commit, with_diff=True)

        self.host.in_background(self, read, lambda diff: self.host.show(DiffDialog(commit.commit[:12], diff)))

    def action_fetch(self) -> None:
        host = self.host
        pane = self._pane
        repo = pane.repo
        if not repo:
            host.tell("Press O to open a repository first.")
            return

        def fetch() -> str:
            clone = remotes.locate(host.home, repo)
            if not isinstance(clone, remotes.Clone):
                return "This clone is yours and is never changed. Fetch in it yourself."
            clone.fetch(host.show_progress)
            return f"Fetched {repo}."

        def fetched(message: str) -> None:
            host.tell(message)
            if pane.repo == repo:
                pane.browse(repo, pane.ref, may_fetch=True)

        host.in_background(self, fetch, fetched)

    def action_pick_ref(self) -> None:
        host = self.host
        pane = self._pane
        repository = pane.repository
        if repository is None:
            host.tell("This repository is not here yet. Press Ctrl+R to fetch it.")
            return
        hint = "Search, or type pr/123 or a commit"
        picker = Picker("Branches, tags and pull requests", [], hint=hint, typed_note="go there")
        choices: dict[str, Choice] = {}

        def offer(refs: list[history.Ref]) -> None:
            for ref in refs:
                choices[ref.name] = Choice(ref.name, ref.name, f"{ref.kind} {ref.date}")
            picker.offer(list(choices.values()))

        def offer_then_ask_remote(refs: list[history.Ref]) -> None:
            offer(refs)
            if isinstance(repository, remotes.Clone):
                host.in_background(picker, lambda: history.pull_request_refs(repository.pull_requests()), offer)

        def choose(ref: str) -> None:
            spec = SourceSpec(pane.repo, ref)
            if ref in choices and not ref.startswith("pr/"):
                # It is known to exist, so the very next key may be r.
                self._use_source(pane.side, spec)
            else:
                self._open(pane.side, lambda: spec)

        host.show(picker, choose)
        host.in_background(picker, lambda: history.list_refs(repository), offer_then_ask_remote, holds_keys=True)

    def action_pick_repository(self) -> None:
        pane = self._pane
        names = list(JAX_REPOSITORIES if pane.side == Side.JAX else XLA_REPOSITORIES)
        if pane.repo and pane.repo not in names:
            names.append(pane.repo)

        def read_source(text: str) -> SourceSpec:
            spec = parse_source(KEYS[pane.side].parse(text, Path.cwd()))
            return spec if spec.repo else SourceSpec(text, "HEAD")

        choices = [Choice(name, name) for name in names]
        title = f"{pane.side.upper()} repository"
        picker = Picker(title, choices, hint="owner/name, a URL or a path", typed_note="open it")
        self.host.show(picker, lambda text: self._open(pane.side, partial(read_source, text)))

    def _open(self, side: Side, read_source: Callable[[], SourceSpec]) -> None:
        """Make a source the recipe's, once it is known to exist."""
        host = self.host

        def find() -> SourceSpec:
            spec = read_source()
            remotes.find_revision(host.home, spec.repo, spec.ref or "HEAD", host.show_progress)
            return spec

        host.in_background(self, find, partial(self._use_source, side), only_latest=f"open {side}", holds_keys=True)

    def _use_source(self, side: Side, spec: SourceSpec) -> None:
        self._remember_branch(spec.repo, spec.ref or "HEAD")
        self._pointed_at.pop(side, None)
        self._set_source(side, spec)
