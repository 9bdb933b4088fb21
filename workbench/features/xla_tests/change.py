"""What has changed in a run's XLA: its edits, its pull request, or else its commit."""

import os
from typing import NamedTuple

import msgspec

from workbench.adapters.sources.picks import find_series
from workbench.adapters.sources.repository import PULL_REQUEST
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.base.errors import BadInput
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
    has_edits = has_picks or tree.reader.text("rev-parse", f"{xla.commit}^{{tree}}") != xla.tree
    is_request = PULL_REQUEST.fullmatch(xla.ref or "") is not None
    if has_edits and not is_request:
        title, before = "what goes on top" if has_picks else "the edits", xla.commit
    else:
        title = str(xla.ref) if is_request else f"commit {xla.commit[:10]}"
        base = context.resolved.sources.get(_BASE) or _find_base(context, xla, is_request=is_request)
        if base is None:
            return Change(title, None, list(tree.entries))
        context.resolved.sources[_BASE] = base
        before = base.commit
    listing = tree.reader.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, tree.id)
    return Change(title, Tree(tree.reader, before), os.fsdecode(listing).split("\0")[:-1])


def _find_base(context: PlanContext, xla: Source, *, is_request: bool) -> Source | None:
    """Return the request's merge base or the commit's first parent. The very first commit has none."""
    reader = context.vault.reader(xla)
    if is_request:
        base = find_series(context.home, xla.repo, str(xla.ref), xla, context.progress).base
    else:
        # The vault hides the parents of the commits that it keeps, but the commit's own text names them.
        header = reader.text("cat-file", "commit", xla.commit).partition("\n\n")[0]
        base = next((line.split()[1] for line in header.splitlines() if line.startswith("parent ")), None)
    if base is None:
        return None
    tree = reader.ask("rev-parse", "--verify", "--quiet", f"{base}^{{tree}}")
    if tree is None:
        message = f"{xla.repo} lacks {base[:10]}, so what {xla.commit[:10]} changes is not known."
        raise BadInput(message, "Deepen that clone, or name the tests with --test.")
    return msgspec.structs.replace(xla, commit=base, tree=tree, edited=False, ref=base, pinned=False)
