"""Lists of commits and refs. Each is one plain git call, since these histories hold tens of thousands."""

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.adapters.upstream.pins import Pin, files_behind_pin, read_pin

DIFF_LIMIT = 2_000_000
# About a week of XLA's commits. JAX follows changes to its interfaces within days.
FAR_FROM_PIN = 200


class Commit(NamedTuple):
    commit: str
    date: str
    author: str
    subject: str

    def matches(self, words: Sequence[str]) -> bool:
        text = f"{self.date[:10]} {self.author} {self.subject}".lower()
        return all(word in text or self.commit.startswith(word) for word in words)


class Ref(NamedTuple):
    name: str
    kind: str
    date: str


def list_commits(repository: Repository, head: str, limit: int | None = None, grep: str = "") -> list[Commit]:
    options = [] if limit is None else [f"--max-count={limit}"]
    if grep:
        options += ["--regexp-ignore-case", "--fixed-strings", f"--grep={grep}"]
    listing = repository.run("log", "-z", "--no-show-signature", "--format=%H%n%cI%n%an%n%s", *options, head, "--")
    return [Commit(*entry.split("\n", 3)) for entry in listing.decode(errors="replace").split("\0") if entry]


def pins_of(repository: Repository, commits: Sequence[str]) -> dict[str, Pin | None]:
    """Return each commit's XLA pin. Commits share most of these files, so each version of one is read once."""
    files = files_behind_pin()
    names = [f"{commit}:{file}" for commit in commits for file in files]
    blobs = dict(zip(names, repository.object_ids(names), strict=True))
    distinct = list(set(filter(None, blobs.values())))
    contents = dict(zip(distinct, repository.read_objects(distinct), strict=True))
    texts = {blob: content.decode(errors="replace") for blob, content in contents.items() if content is not None}

    def read(commit: str, file: str) -> str | None:
        if (name := f"{commit}:{file}") in blobs:
            return texts.get(blobs[name] or "")
        return repository.ask("cat-file", "blob", name) if file.isprintable() else None

    return {commit: anchored(read_pin(partial(read, commit)), repository.name) for commit in commits}


def anchored(pin: Pin | None, pinned_by: str) -> Pin | None:
    """A pin may name its repository by a relative path, as a submodule does."""
    if pin is None or not pin.repo.startswith("."):
        return pin
    base, scheme, rest = pinned_by.rpartition("://")
    return msgspec.structs.replace(pin, repo=base + scheme + os.path.normpath(os.path.join(rest, pin.repo)))


def list_refs(repository: Repository) -> list[Ref]:
    """Branches and tags, newest first, then the pull requests that are here."""
    kinds = {"heads": "branch", "remotes": "branch", "tags": "tag"}
    places = [f"refs/{place}" for place in kinds]
    listing = repository.text(
        "for-each-ref", "--sort=-creatordate", "--format=%(refname) %(creatordate:short)", *places
    )
    refs = []
    for line in listing.splitlines():
        full_name, _, date = line.partition(" ")
        _, place, name = full_name.split("/", 2)
        if not name.endswith("/HEAD"):
            refs.append(Ref(name, kinds[place], date))
    pulls = repository.text("for-each-ref", "--format=%(refname)", "refs/pull")
    return refs + pull_request_refs([int(number) for number in re.findall(r"refs/pull/(\d+)/head", pulls)])


def pull_request_refs(numbers: Sequence[int]) -> list[Ref]:
    return [Ref(f"pr/{number}", "pull request", "") for number in sorted(set(numbers), reverse=True)]


def describe_commit(repository: Repository, commit: str, *, with_diff: bool) -> str:
    shown = ["--stat=100", "--patch"] if with_diff else ["--no-patch"]
    options = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--first-parent", *shown]
    # A diff that can't be completed still has a useful start.
    text = repository.attempt("show", "--format=medium", *options, commit, "--").stdout
    cut = "\n… cut here. git show gives the rest." if len(text) > DIFF_LIMIT else ""
    return text[:DIFF_LIMIT].decode(errors="replace") + cut


class Distance(NamedTuple):
    """How many commits a source has that its pin lacks, and the other way round."""

    ahead: int
    behind: int

    @property
    def is_far(self) -> bool:
        return max(self) > FAR_FROM_PIN

    def __str__(self) -> str:
        sides = ((self.ahead, "ahead of"), (self.behind, "behind"))
        parts = [f"{count:,} {side}" for count, side in sides if count]
        return f"{' and '.join(parts)} the pin" if parts else "the pinned commit"


def measure_distance(repository: Repository, commit: str, pin: str) -> Distance | None:
    """Return how far `commit` is from `pin`, or None when the repository lacks one of them."""
    if commit == pin:
        return Distance(0, 0)
    counts = repository.ask("rev-list", "--left-right", "--count", f"{commit}...{pin}")
    return None if counts is None else Distance(*map(int, counts.split()))


def describe_distance(distance: Distance | None, pin: str) -> str:
    if distance is None:
        return f"at an unknown distance from the pin {pin[:10]}, which this repository lacks"
    return str(distance)


def distance_from_pin(repository: Repository, commit: str, pin: str) -> str:
    return describe_distance(measure_distance(repository, commit, pin), pin)


def uncommitted_diff(repository: Repository) -> str:
    # Unlike `git diff`, this never refreshes the user's index.
    return repository.run("diff-index", "--patch", "HEAD", "--")[:DIFF_LIMIT].decode(errors="replace")
