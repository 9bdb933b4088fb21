"""Listing commits."""

import click

from workbench.adapters.sources.history import describe_commit, list_refs
from workbench.adapters.sources.repository import Repository
from workbench.base.settings import Home
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.reports import print_table
from workbench.features.commits.service import PinnedCommit, commits_with_pins, open_revision


@click.command()
@click.argument("source")
@click.option(
    "-n", "limit", type=click.IntRange(0, 10**9), default=30, metavar="N", help="How many; 0 for all. Default 30."
)
@click.option("--grep", default="", metavar="TEXT", help="Only commits whose message holds this text.")
@click.option("--fetch", is_flag=True, help="Fetch first, even if our clone is recent.")
@click.option("--refs", is_flag=True, help="List branches, tags and pull requests instead.")
@click.option("--diff", is_flag=True, help="Show the one commit's details and diff instead.")
@json_option
def commits(source: str, limit: int, grep: str, fetch: bool, refs: bool, diff: bool, as_json: bool) -> None:
    """SOURCE is REPO@REF, a repository, or a REF of the default repository."""
    with ProgressLine() as progress:
        repository, head = open_revision(Home(), source, progress, fetch=fetch)
    if diff:
        _print_commit(repository, head, as_json)
    elif refs:
        _print_refs(repository, as_json)
    else:
        _print_history(commits_with_pins(repository, head, limit or None, grep), as_json)


def _print_commit(repository: Repository, commit: str, as_json: bool) -> None:
    text = describe_commit(repository, commit, with_diff=True)
    if as_json:
        print_json({"commit": commit, "text": text})
    else:
        say(text)


def _print_refs(repository: Repository, as_json: bool) -> None:
    refs = list_refs(repository)
    if as_json:
        print_json([ref._asdict() for ref in refs])
    else:
        print_table(("REF", "KIND", "DATE"), refs)


def _print_history(history: list[PinnedCommit], as_json: bool) -> None:
    if as_json:
        print_json([_commit_json(entry) for entry in history])
    else:
        print_table(("COMMIT", "DATE", "XLA PIN", "AUTHOR", "SUBJECT"), map(_commit_row, history))


def _commit_json(entry: PinnedCommit) -> dict[str, object]:
    xla = {"repo": entry.xla.repo, "commit": entry.xla.commit} if entry.xla else None
    return entry.commit._asdict() | {"xla": xla}


def _commit_row(entry: PinnedCommit) -> list[str]:
    commit = entry.commit
    pin = entry.xla.commit[:10] if entry.xla else "-"
    return [commit.commit[:10], commit.date[:10], pin, commit.author[:20], commit.subject]
