"""Finding the XLA source that says which parts of ROCm a build needs."""

from contextlib import suppress

from workbench.adapters.sources.remotes import Clone, locate
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.rocm_parts import INCLUDE_PATTERN, ROCM_SOURCE_FOLDERS, RocmParts, read_rocm_parts
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.engine.records.plan import Resolved


def rocm_parts_for(home: Home, resolved: Resolved) -> RocmParts | None:
    """Return what the plugin's XLA needs of ROCm, or None when its source is not on this machine."""
    xla = resolved.plugin_xla or resolved.xla
    with suppress(WorkbenchError):
        if xla and (tree := _local_tree(home, xla)):
            search = ["grep", "-hoE", INCLUDE_PATTERN, tree.id, "--", *ROCM_SOURCE_FOLDERS, ":!*_test.*"]
            return read_rocm_parts(tree.read, (tree.reader.ask(*search) or "").splitlines())
    return None


def _local_tree(home: Home, xla: Source) -> Tree | None:
    """Return XLA's files if they are here. A pin that Bazel downloads is not worth a clone, but we may have one."""
    if xla.tree:
        return Vault(home).tree(xla)
    repository = locate(home, xla.repo)
    if isinstance(repository, Clone) and not repository.is_here:
        return None
    tree_id = repository.ask("rev-parse", "--verify", "--quiet", f"{xla.commit}^{{tree}}")
    return Tree(repository, tree_id) if tree_id else None
