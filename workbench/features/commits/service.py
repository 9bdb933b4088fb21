"""Finding the history that the user means, and reading its commits with the XLA that each pins."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.sources import history, remotes
from workbench.adapters.sources.fitting import FITTING
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.upstream.pins import Pin
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.suggestions import Suggestion
from workbench.features.commits.chosen import PINNED_ROW, WORKING_TREE

# How many commits the app reads at a time.
PAGE = 100
_COMMIT_HASH = re.compile(r"[0-9a-f]{7,40}")


class FirstPage(NamedTuple):
    repo: str
    ref: str
    repository: Repository
    head: str
    commits: list[Commit]
    has_work_tree: bool


class PinnedCommit(NamedTuple):
    """A commit, and the XLA that it pins, if it pins one."""

    commit: Commit
    xla: Pin | None


def open_revision(
    home: Home, source: str, progress: remotes.ProgressCallback, *, fetch: bool
) -> tuple[Repository, str]:
    """Return the repository and the commit that a source such as REPO@REF names. `fetch` updates a clone first."""
    home.create()
    repo, ref = remotes.repository_and_ref(home, parse_source(Recipe.jax.parse(source, Path.cwd())))
    if fetch:
        repository = remotes.locate(home, repo)
        if isinstance(repository, remotes.Clone):
            repository.fetch(progress)
    return remotes.find_revision(home, repo, ref, progress)


def commits_with_pins(repository: Repository, head: str, limit: int | None, grep: str) -> list[PinnedCommit]:
    """Return the commits from `head` back whose messages hold `grep`, newest first."""
    commits = history.list_commits(repository, head, limit, grep)
    pins = history.pins_of(repository, [entry.commit for entry in commits])
    return [PinnedCommit(entry, pins[entry.commit]) for entry in commits]


def browsed_ref(browsing: Mapping[str, str], spec: SourceSpec) -> str:
    """Return the ref whose history to show. A commit is shown within the branch that `browsing` has for its repo."""
    if spec.ref and spec.ref not in (PINNED, FITTING) and not _COMMIT_HASH.fullmatch(spec.ref):
        return spec.ref
    return browsing.get(spec.repo, "HEAD")


def read_first_page(home: Home, repo: str, ref: str, fetch_with: remotes.ProgressCallback | None = None) -> FirstPage:
    """Return the newest commits of `ref`. Without `fetch_with`, which hears of the progress, nothing is fetched."""
    if fetch_with:
        repository, head = remotes.find_revision(home, repo, ref, fetch_with)
    else:
        repository = remotes.locate(home, repo)
        head = _commit_without_fetching(repository, ref)
    commits = history.list_commits(repository, head, PAGE)
    return FirstPage(repo, ref, repository, head, commits, has_work_tree=repository.work_tree is not None)


def _commit_without_fetching(repository: Repository, ref: str) -> str:
    if commit := repository.find_commit(ref):
        return commit
    if isinstance(repository, remotes.Clone) or ref.startswith("pr/"):
        raise WorkbenchError(
            f"{repository.name} is not fetched yet.", "Press Ctrl+R to fetch it, or O to open another."
        )
    raise repository.unknown_ref(ref)


def suggest_jax(home: Home, recipe: Recipe) -> list[Suggestion]:
    repo = parse_source(recipe.jax).repo or home.settings.jax_repo
    return [*_sources_in(home, repo), Suggestion(FITTING, "the JAX that fits the chosen XLA")]


def suggest_xla(home: Home, recipe: Recipe) -> list[Suggestion]:
    repo = parse_source(recipe.xla).repo or home.settings.xla_repo
    return [Suggestion(PINNED, PINNED_ROW.subject), *(_sources_in(home, repo) if repo else [])]


def _sources_in(home: Home, repo: str) -> list[Suggestion]:
    """Return a repository's working tree, branches and tags, as far as they are known without the network."""
    try:
        repository = remotes.locate(home, repo)
        refs = history.list_refs(repository)
    except WorkbenchError:
        return []
    working_tree = [Suggestion(repo, f"the working tree, {WORKING_TREE.subject}")] if repository.work_tree else []
    return working_tree + [Suggestion(ref.name, f"{ref.kind} {ref.date}") for ref in refs]
