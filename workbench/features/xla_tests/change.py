"""What has changed in a run's XLA: its edits, its pull request, or else its commit."""

import os
from typing import NamedTuple

from workbench.adapters.sources.bases import differs_from_its_commit, find_base, is_pull_request
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.engine.planning.context import PlanContext

# Kept among the run's sources, so that a rerun has the same change whatever has become of the clone.
_BASE = "xla_base"


class Change(NamedTuple):
    # Such as "the edits" or "commit 0a1b2c3d4e".
    title: str
    before: Tree | None
    files: list[str]


def find_change(context: PlanContext, xla: Source) -> Change:
    tree = context.vault.tree(xla)
    # A pick that the branch has already changes nothing, and the branch's own last commit must not stand in for it.
    has_picks = any(entry.startswith("xla:") for entry in (*context.recipe.cherry_pick, *context.recipe.patch))
    has_edits = has_picks or differs_from_its_commit(context.vault, xla)
    is_request = is_pull_request(xla)
    if has_edits and not is_request:
        title, before = "what goes on top" if has_picks else "the edits", xla.commit
    else:
        title = str(xla.ref) if is_request else f"commit {xla.commit[:10]}"
        base = context.resolved.sources.get(_BASE) or find_base(
            context.home, context.vault, xla, context.progress, instead="name the tests with --test"
        )
        if base is None:
            return Change(title, None, list(tree.entries))
        context.resolved.sources[_BASE] = base
        before = base.commit
    listing = tree.reader.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, tree.id)
    return Change(title, Tree(tree.reader, before), os.fsdecode(listing).split("\0")[:-1])
