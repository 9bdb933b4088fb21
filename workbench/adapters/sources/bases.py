"""What a source is a change to."""

import msgspec

from workbench.adapters.sources.picks import find_series
from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.sources.repository import PULL_REQUEST
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.settings import Home


def is_pull_request(source: Source) -> bool:
    return PULL_REQUEST.fullmatch(source.ref or "") is not None


def differs_from_its_commit(vault: Vault, source: Source) -> bool:
    """Return whether edits or patches have changed its tree."""
    return vault.reader(source).text("rev-parse", f"{source.commit}^{{tree}}") != source.tree


def find_base(home: Home, vault: Vault, source: Source, progress: ProgressCallback, instead: str) -> Source | None:
    """Return a pull request's merge base, or else the commit's first parent. The very first commit has none.

    `instead` says what the user can do when the clone is too shallow.
    """
    reader = vault.reader(source)
    if is_pull_request(source):
        base = find_series(home, source.repo, str(source.ref), source, progress).base
    else:
        # The vault hides the parents of the commits that it keeps, but the commit's own text names them.
        header = reader.text("cat-file", "commit", source.commit).partition("\n\n")[0]
        base = next((line.split()[1] for line in header.splitlines() if line.startswith("parent ")), None)
    if base is None:
        return None
    tree = reader.ask("rev-parse", "--verify", "--quiet", f"{base}^{{tree}}")
    if tree is None:
        message = f"{source.repo} lacks {base[:10]}, so what {source.commit[:10]} changes is not known."
        raise BadInput(message, f"Deepen that clone, or {instead}.")
    return msgspec.structs.replace(source, commit=base, tree=tree, edited=False, ref=base, pinned=False)
