"""Lists of commits and refs. Each is one plain git call, since these histories hold tens of thousands."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from workbench.sources.repository import Repository
from workbench.upstream.pins import Pin, pin_files, read_pin

DIFF_LIMIT = 2_000_000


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
    files = pin_files()
    contents = iter(repository.read_objects(f"{commit}:{file}" for commit in commits for file in files))
    pins = {}
    for commit in commits:
        texts = {file: (next(contents) or b"").decode(errors="replace") for file in files}
        pins[commit] = anchored(read_pin(texts.get), repository.name)
    return pins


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


def distance_from_pin(repository: Repository, commit: str, pin: str) -> str:
    if commit == pin:
        return "the pinned commit"
    counts = repository.ask("rev-list", "--left-right", "--count", f"{commit}...{pin}")
    if counts is None:
        return f"at an unknown distance from the pin {pin[:10]}, which this repository lacks"
    ahead, behind = map(int, counts.split())
    parts = [f"{count:,} {side}" for count, side in ((ahead, "ahead of"), (behind, "behind")) if count]
    return f"{' and '.join(parts)} the pin"


def uncommitted_diff(repository: Repository) -> str:
    # Unlike `git diff`, this never refreshes the user's index.
    return repository.run("diff-index", "--patch", "HEAD", "--")[:DIFF_LIMIT].decode(errors="replace")
