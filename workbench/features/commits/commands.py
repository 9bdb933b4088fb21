"""Listing commits."""

from pathlib import Path

import click

from workbench.adapters.sources.spec import parse_source
from workbench.base.settings import Home
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.reports import print_table
from workbench.engine.recipe.model import Recipe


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
    from workbench.adapters.sources import history, remotes

    home = Home()
    home.create()
    with ProgressLine() as progress:
        repo, ref = remotes.repository_and_ref(home, parse_source(Recipe.jax.parse(source, Path.cwd())))
        if fetch and isinstance(clone := remotes.locate(home, repo), remotes.Clone):
            clone.fetch(progress)
        repository, head = remotes.find_revision(home, repo, ref, progress)
    if diff:
        text = history.describe_commit(repository, head, with_diff=True)
        if as_json:
            print_json({"commit": head, "text": text})
        else:
            say(text)
    elif refs:
        names = history.list_refs(repository)
        if as_json:
            print_json([name._asdict() for name in names])
        else:
            print_table(("REF", "KIND", "DATE"), names)
    else:
        found = history.list_commits(repository, head, limit or None, grep)
        pins = history.pins_of(repository, [entry.commit for entry in found])
        if as_json:
            named = {commit: pin and {"repo": pin.repo, "commit": pin.commit} for commit, pin in pins.items()}
            print_json([entry._asdict() | {"xla": named[entry.commit]} for entry in found])
            return
        short = {commit: pin.commit[:10] if pin else "-" for commit, pin in pins.items()}
        rows = [(e.commit[:10], e.date[:10], short[e.commit], e.author[:20], e.subject) for e in found]
        print_table(("COMMIT", "DATE", "XLA PIN", "AUTHOR", "SUBJECT"), rows)
