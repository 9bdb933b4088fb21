"""The Commits screen: JAX and XLA side by side."""

from itertools import islice
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from workbench.adapters.offline.compiled import COMPILED_MARK, NOTHING_RAN
from workbench.adapters.sources import history, remotes
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.upstream.pins import Pin
from workbench.adapters.upstream.releases import JAX_REPOSITORIES, XLA_REPOSITORIES
from workbench.base.text import MARKS, one_line
from workbench.base.vocabulary import Origin
from workbench.engine.recipe.keys import KEYS
from workbench.features.bisect.options import BisectOptions
from workbench.features.commits.screens.history_pane import PINNED_ROW, WORKING_TREE, HistoryPane
from workbench.features.commits.service import browsed_ref
from workbench.tui.dialogs import Choice, DiffDialog, Picker
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows

_OFFLINE = f"offline, where {NOTHING_RAN}"


class CommitsScreen(Page):
    BINDINGS = [
        Binding("enter", "choose", "Choose", tooltip="Choose this commit"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the commits"),
        Binding("b", "pick_ref", "Branch", tooltip="Go to a branch, a tag or a pull request"),
        Binding("o", "pick_repository", "Repo", tooltip="Open another repository"),
        Binding("d", "diff", "Diff", tooltip="Show the commit's diff"),
        Binding("f", "fetch", "Fetch", tooltip="Fetch the repository"),
        Binding("plus", "mark('good')", "Good", key_display="+", tooltip="Mark this commit good, for a bisection"),
        Binding("minus", "mark('bad')", "Bad", key_display="-", tooltip="Mark this commit bad, for a bisection"),
        Binding("p", "use_pin", show=False, tooltip="Use the XLA that JAX pins"),
        Binding("y", "copy", show=False, tooltip="Copy the commit's hash"),
        Binding("left,h", "focus_side('jax')", "To JAX", show=False),
        Binding("right,l", "focus_side('xla')", "To XLA", show=False),
        Binding("escape", "clear_search", "Clear the search", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.jax = HistoryPane("jax", self._draw_jax)
        self.xla = HistoryPane("xla", self._draw_xla)
        self._details = Pane(id="details")
        self._details.can_focus = False
        self._chosen_line = ChangingText(id="chosen")
        # The chosen commits, the chosen JAX's pin, and the chosen XLA's distance from it.
        self._chosen = {"jax": "", "xla": ""}
        self._pin: Pin | None = None
        self._distance = ""
        # By JAX commit: its last run, that run's status, and whether its wheels are still stored.
        self._last_runs: dict[str, tuple[int, str, bool]] = {}

    def body(self) -> ComposeResult:
        yield Horizontal(self.jax, self.xla, id="histories")
        yield self._details
        yield self._chosen_line

    @property
    def pane(self) -> HistoryPane:
        return self.xla if self.xla.has_focus_within else self.jax

    def _spec(self, side: str) -> SourceSpec:
        """The recipe's source, with its repository filled in."""
        recipe, settings = self.app.recipe, self.app.home.settings
        spec = parse_source(recipe.value(side) or "HEAD")
        usual = settings.jax_repo if side == "jax" else settings.xla_repo or (self._pin.repo if self._pin else "")
        return spec._replace(repo=spec.repo or usual)

    def reload(self) -> None:
        if self.app.state.recipe is None:
            self.jax.rows.show([], empty="Press o to open a repository.")
            self.xla.rows.show([], empty="")
            return
        self._browse(self.jax)
        self._browse(self.xla)
        home, jax, xla = self.app.home, self._spec("jax"), self._spec("xla")

        def resolve() -> tuple[dict[str, str], Pin | None, str]:
            clones = {"jax": remotes.locate(home, jax.repo)}
            head = clones["jax"].find_commit(jax.ref or "HEAD") or ""
            pin = history.pins_of(clones["jax"], [head])[head] if head else None
            chosen = {"jax": head if jax.ref else WORKING_TREE.commit, "xla": PINNED}
            if xla.ref == PINNED or not (repo := xla.repo or (pin and pin.repo)):
                return chosen, pin, ""
            clone = remotes.locate(home, repo)
            commit = clone.find_commit(xla.ref or "HEAD") or ""
            chosen["xla"] = commit if xla.ref else WORKING_TREE.commit
            return chosen, pin, history.distance_from_pin(clone, commit, pin.commit) if pin and commit else ""

        self.app.in_background(self, resolve, self._show_chosen, only_latest="chosen", failed=lambda _error: None)

    def _browse(self, pane: HistoryPane) -> None:
        spec = self._spec(pane.side)
        if not spec.repo:
            pane.border_title = pane.side.upper()
            pane.rows.show(
                [], empty="XLA's history shows here once a JAX commit is chosen. Press o to open one yourself."
            )
            return
        pane.browse(spec.repo, browsed_ref(self.app.state, spec), may_fetch=self.app.take_wish_to_fetch(spec.repo))

    def on_history_pane_fetched(self) -> None:
        self.reload()

    def _show_chosen(self, found: tuple[dict[str, str], Pin | None, str]) -> None:
        self._chosen, self._pin, self._distance = found
        if not self.xla.repo or self.xla.repo != self._spec("xla").repo:
            self._browse(self.xla)
        jax, xla = (
            name if name in (WORKING_TREE.commit, PINNED) else name[:10] or "…" for name in self._chosen.values()
        )
        detail = self._distance or (self._pin.commit[:10] if self._pin else "")
        parts = [
            (" JAX ", "muted"),
            (jax, "accent"),
            ("   XLA ", "muted"),
            (xla, "accent"),
            (f" ({detail})" if detail else "", ""),
        ]
        self._chosen_line.update(self.app.paint(*parts, ("   r runs it", "muted")))
        self.jax.rows.refresh()
        self.xla.rows.refresh()
        self.runs_changed()

    def runs_changed(self) -> None:
        def read() -> dict[str, tuple[int, str, bool]]:
            from workbench.engine.records.folder import list_runs

            found: dict[str, tuple[int, str, bool]] = {}
            offline: dict[str, tuple[int, str, bool]] = {}
            for record in islice(list_runs(self.app.home), 500):
                last_runs = found if record.executed else offline
                if (jax := record.sources.get("jax")) and not jax.edited and jax.commit not in last_runs:
                    own = [Path(wheel.file) for wheel in record.wheels if wheel.origin != Origin.PREBUILT]
                    status = record.status if record.executed else f"{record.status} {_OFFLINE}"
                    last_runs[jax.commit] = (record.id, status, bool(own) and all(map(Path.exists, own)))
            # An offline run never takes the place of one that executed.
            return offline | found

        def show(found: dict[str, tuple[int, str, bool]]) -> None:
            self._last_runs = found
            self.jax.rows.refresh()

        self.app.in_background(self, read, show, only_latest="runs")

    def _draw(self, side: str, commit: Commit, width: int, *middle: tuple[str, str]) -> Text:
        is_chosen = commit.commit == self._chosen[side]
        mark = ("▶ " if is_chosen else "  ", "accent")
        for verdict, sign in (("good", "+"), ("bad", "-")):
            if self.app.recipe.value(verdict).endswith(f"@{commit.commit}"):
                mark = (mark[0][0] + sign, verdict)
        if not commit.date:
            return self.app.paint(
                mark, (commit.commit, "accent" if is_chosen else "primary"), (f"  {commit.subject}", "muted")
            )
        when = f"{commit.date[:10]} " if width > 64 else ""
        who = f"{one_line(commit.author)[:14]:14} " if width > 90 else ""
        name = (f"{commit.commit[:7]} ", "accent" if is_chosen else "primary")
        return self.app.paint(mark, name, *middle, (when + who, "muted"), one_line(commit.subject))

    def _draw_jax(self, commit: Commit, width: int) -> Text:
        pin = self.jax.pin_of(commit.commit) if commit.date else None
        _, status, is_stored = self._last_runs.get(commit.commit, (0, "", False))
        pinned = (f"xla {pin.commit[:7]} " if pin else " " * 12, "muted")
        mark = (COMPILED_MARK, "muted") if status.endswith(_OFFLINE) else (MARKS.get(status, " "), status)
        result = [mark, ("■ " if is_stored else "  ", "muted")]
        return self._draw("jax", commit, width, *[pinned] * (width > 36), *result)

    def _draw_xla(self, commit: Commit, width: int) -> Text:
        is_pin = self._pin is not None and commit.commit == self._pin.commit
        return self._draw("xla", commit, width, ("pin " if is_pin else "", "success"))

    def on_rows_highlighted(self, event: Rows.Highlighted) -> None:
        pane = self.pane
        commit, repository, pin = pane.rows.current, pane.repository, self._pin
        if event.rows is not pane.rows:
            return
        if commit is None or repository is None:
            self._details.update(Text())
            return
        own_pin = pane.pin_of(commit.commit) if pane is self.jax and commit.date else None
        facts = [f"Pins {own_pin.repo} at {own_pin.commit[:10]}."] if own_pin else []
        if last := self._last_runs.get(commit.commit):
            facts.append(f"Run {last[0]} {last[1]}{'; ■ its wheels are stored' * last[2]}.")

        def describe() -> str:
            if commit is PINNED_ROW:
                now = f"Now {pin.repo} at {pin.commit}." if pin else ""
                return f"Each JAX commit names the XLA that it builds with.\n{now}"
            if commit is WORKING_TREE:
                edits = repository.run("status", "--short").decode(errors="replace")[:4000]
                return f"{repository.path}, copied as each run starts.\n{edits or 'It has no edits now.'}"
            if pin and pane is self.xla:
                facts.append(f"This is {history.distance_from_pin(repository, commit.commit, pin.commit)}.")
            message = repository.text("show", "--no-patch", "--no-show-signature", "--format=%B", commit.commit)
            return f"{' '.join(facts)}\n{message[:4000]}".strip()

        heading = f"{commit.commit[:12]}  {commit.date[:10]}  {commit.author}".rstrip()

        def show(text: str) -> None:
            self._details.border_title = self.app.paint(one_line(heading))
            self._details.update(self.app.paint(text))

        self.app.in_background(self, describe, show, only_latest="details", failed=lambda error: show(error.message))

    def action_choose(self) -> None:
        pane = self.pane
        if commit := pane.rows.current:
            self.app.remember(browsing=self.app.state.browsing | {pane.repo: pane.ref})
            self._set_source(pane.side, SourceSpec(pane.repo, None if commit is WORKING_TREE else commit.commit))

    def _set_source(self, side: str, spec: SourceSpec) -> None:
        # A pin that we need not hold is left to Bazel to download.
        is_plain_pin = (
            spec.ref == PINNED and self._pin is not None and spec.repo == self._pin.repo and "/" not in spec.repo[:1]
        )
        self.app.change_recipe(**{side: PINNED if is_plain_pin else str(spec)})

    def action_mark(self, verdict: str) -> None:
        pane, recipe = self.pane, self.app.recipe
        if (commit := pane.rows.current) is None or not commit.date:
            self.app.tell("Move to a commit to mark it.")
            return
        # The two marks must be on one side.
        is_same_side = (recipe[BisectOptions].bisect_in == "xla") == (pane is self.xla)
        changes = (
            {}
            if is_same_side
            else {"good": "", "bad": "", "good_xla": "", "bad_xla": "", "bisect_in": "xla" * (pane is self.xla)}
        )
        end = f"{pane.repo}@{commit.commit}"
        self.app.change_recipe(**changes | {verdict: "" if recipe.value(verdict) == end else end})
        if self.app.recipe[BisectOptions].good and self.app.recipe[BisectOptions].bad:
            self.app.tell("Both ends are marked. Press 7, then r.")

    def action_use_pin(self) -> None:
        self._set_source("xla", self._spec("xla")._replace(ref=PINNED))

    def action_search(self) -> None:
        self.pane.search.open()

    def action_clear_search(self) -> None:
        self.pane.search.action_dismiss()

    def action_focus_side(self, side: str) -> None:
        self.set_focus((self.jax if side == "jax" else self.xla).rows)

    def action_copy(self) -> None:
        if (commit := self.pane.rows.current) and commit.date:
            self.app.copy(commit.commit, "the hash")

    def action_diff(self) -> None:
        commit, repository = self.pane.rows.current, self.pane.repository
        if commit is None or repository is None or commit is PINNED_ROW:
            self.app.tell("Move to a commit to see its diff.")
            return

        def read() -> str:
            if commit is WORKING_TREE:
                return history.uncommitted_diff(repository) or "No tracked file has edits."
            return history.describe_commit(repository, commit.commit, with_diff=True)

        self.app.in_background(self, read, lambda diff: self.app.push_screen(DiffDialog(commit.commit[:12], diff)))

    def action_fetch(self) -> None:
        pane, app = self.pane, self.app
        repo, ref = pane.repo, pane.ref
        if not repo:
            app.tell("Press o to open a repository first.")
            return

        def fetch() -> str:
            if not isinstance(clone := remotes.locate(app.home, repo), remotes.Clone):
                return "This clone is yours and is never changed. Fetch in it yourself."
            clone.fetch(app.show_progress)
            return f"Fetched {repo}."

        def fetched(message: str) -> None:
            app.tell(message)
            if (repo, ref) == (pane.repo, pane.ref):
                pane.browse(repo, ref, may_fetch=True)

        app.in_background(self, fetch, fetched)

    def action_pick_ref(self) -> None:
        pane, app = self.pane, self.app
        if (repository := pane.repository) is None:
            app.tell("This repository is not here yet. Press f to fetch it.")
            return
        picker = Picker(
            "Branches, tags and pull requests", [], hint="Search, or type pr/123 or a commit", typed_note="go there"
        )

        def offer(refs: list[history.Ref]) -> None:
            known = {choice.value: choice for choice in picker.choices}
            picker.offer(list((known | {r.name: Choice(r.name, r.name, f"{r.kind} {r.date}") for r in refs}).values()))

        def offer_local(refs: list[history.Ref]) -> None:
            offer(refs)
            if isinstance(repository, remotes.Clone):
                app.in_background(picker, lambda: history.pull_request_refs(repository.pull_requests()), offer)

        app.push_screen(picker, lambda ref: self._open(pane, SourceSpec(pane.repo, ref)) if ref else None)
        app.in_background(picker, lambda: history.list_refs(repository), offer_local)

    def action_pick_repository(self) -> None:
        pane = self.pane
        known = JAX_REPOSITORIES if pane is self.jax else XLA_REPOSITORIES
        choices = [Choice(name, name) for name in dict.fromkeys([*known, *filter(None, [pane.repo])])]
        picker = Picker(
            f"{pane.side.upper()} repository", choices, hint="owner/name, a URL or a path", typed_note="open it"
        )

        def picked(text: str | None) -> None:
            if text:
                spec = parse_source(KEYS[pane.side].parse(text, Path.cwd()))
                self._open(pane, spec if spec.repo else SourceSpec(text, "HEAD"))

        self.app.push_screen(picker, picked)

    def _open(self, pane: HistoryPane, spec: SourceSpec) -> None:
        """Make it the recipe's source, once it is known to exist."""
        app = self.app

        def find() -> None:
            remotes.find_revision(app.home, spec.repo, spec.ref or "HEAD", app.show_progress)

        def found(_: None) -> None:
            app.remember(browsing=app.state.browsing | {spec.repo: spec.ref or "HEAD"})
            self._set_source(pane.side, spec)

        app.in_background(self, find, found, only_latest=f"open {pane.side}")
