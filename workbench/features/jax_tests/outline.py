"""JAX's tests as a tree of folders, files, classes and tests, from which the user chooses.

Its nodes are named as pytest names them: tests, tests/a_test.py, tests/a_test.py::Case::test_one.
"""

import posixpath
from collections.abc import Iterable


def parent_of(name: str) -> str:
    return name.rpartition("::")[0] if "::" in name else posixpath.dirname(name)


def ancestors_of(name: str) -> list[str]:
    """Return a node's parent, that one's parent, and so on."""
    parent = parent_of(name)
    return [parent, *ancestors_of(parent)] if parent else []


def is_file(name: str) -> bool:
    return name.endswith(".py")


def is_folder(name: str) -> bool:
    return ".py" not in name


class Outline:
    def __init__(self, files: Iterable[str] = ()) -> None:
        # By node. The root is "", and a file has none until they are added.
        self._children: dict[str, list[str]] = {}
        self.chosen: list[str] = []
        self._above_chosen: set[str] = set()
        for file in files:
            self.add(file)

    def add(self, name: str) -> None:
        """Add a node, and those of its ancestors that are missing."""
        for node in [name, *ancestors_of(name)]:
            siblings = self._children.setdefault(parent_of(node), [])
            if node in siblings:
                return
            siblings.append(node)

    def children_of(self, name: str) -> list[str]:
        return self._children.get(name, [])

    def set_chosen(self, names: list[str]) -> None:
        self.chosen = names
        self._above_chosen = {ancestor for name in names for ancestor in ancestors_of(name)}

    def is_chosen(self, name: str) -> bool:
        """Return whether all the tests under a node are chosen."""
        if any(node in self.chosen for node in [name, *ancestors_of(name)]):
            return True
        return is_folder(name) and self.holds_chosen(name) and all(map(self.is_chosen, self.children_of(name)))

    def holds_chosen(self, name: str) -> bool:
        return name in self._above_chosen

    def toggled(self, name: str) -> list[str]:
        """Return the choice with this node added to it, or taken out of it."""
        chosen = [other for other in self.chosen if other != name and name not in ancestors_of(other)]
        if not self.is_chosen(name):
            return [*chosen, name]
        lineage = [name, *ancestors_of(name)]
        whole = next((ancestor for ancestor in lineage if ancestor in chosen), None)
        if whole:
            # The node leaves something that was chosen whole, so all the rest of that is named.
            chosen.remove(whole)
            for node in lineage[: lineage.index(whole)]:
                chosen += [sibling for sibling in self.children_of(parent_of(node)) if sibling != node]
        return chosen
