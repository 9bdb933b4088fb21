"""A source resolved to an exact tree."""

import msgspec


class Source(msgspec.Struct, frozen=True):
    """A commit, and the tree that is built from it. `tree` is None for a pin that is left for Bazel to download."""

    repo: str
    commit: str
    tree: str | None = None
    edited: bool = False
    ref: str | None = None
    pinned: bool = False
    # The repository that we read it from, and that repository's objects.
    path: str = ""
    objects: str = ""

    @property
    def named_ref(self) -> str:
        """The branch, tag or pull request that the user named. It is empty for any other way of choosing."""
        ref = self.ref or ""
        return "" if self.pinned or ref == "HEAD" or self.commit.startswith(ref) else ref

    def label(self) -> str:
        if self.edited:
            return f"{self.commit[:10]} + edits"
        return self.commit[:10]
