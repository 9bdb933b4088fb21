"""Reading a history: commits, refs, pins and distances. Each list is one git call, as it may have 50,000 rows."""

import os
import re
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.adapters.upstream.pins import Pin, files_behind_pin, read_pin

# The most bytes of a diff that are shown.
DIFF_LIMIT = 2_000_000
# This is about a week of XLA's commits, and JAX follows changes to XLA's interfaces within days.
FAR_FROM_PIN = 200
_TAG = re.compile(r"tag: (\S+?)(?:, |$)")


class Commit(NamedTuple):
    commit: str
    date: str
    author: str
    subject: str
    tags: tuple[str, ...] = ()

    def matches(self, words: Sequence[str]) -> bool:
        """Return whether each lower-case word is in the day, author, subject or tags, or starts the commit's id."""
        text = f"{self.date[:10]} {self.author} {self.subject} {' '.join(self.tags)}".lower()
        return all(word in text or self.commit.startswith(word) for word in words)


class RefKind(StrEnum):
    BRANCH = "branch"
    TAG = "tag"
    PULL_REQUEST = "pull request"


class Ref(NamedTuple):
    name: str
    kind: RefKind
    date: str


def list_commits(repository: Repository, head: str, limit: int | None = None, grep: str = "") -> list[Commit]:
    """Return the history of `head`, newest first. With `grep`, return only commits whose message has that text."""
    options = []
    if limit is not None:
        options.append(f"--max-count={limit}")
    if grep:
        options += ["--regexp-ignore-case", "--fixed-strings", f"--grep={grep}"]
    return _log(repository, *options, head)


def tagged_commits(repository: Repository) -> list[Commit]:
    """Return every commit that has a tag, newest first. JAX's releases are on branches of their own."""
    return _log(repository, "--no-walk", "--tags")


def _log(repository: Repository, *arguments: str) -> list[Commit]:
    only_tags = ["--decorate=short", "--decorate-refs=refs/tags/"]
    options = ["-z", "--no-show-signature", *only_tags, "--format=%H%n%cI%n%an%n%D%n%s"]
    listing = repository.run("log", *options, *arguments, "--").decode(errors="replace")
    commits = []
    for entry in filter(None, listing.split("\0")):
        commit, date, author, decoration, subject = entry.split("\n", 4)
        tags = tuple(_TAG.findall(decoration)) if decoration else ()
        commits.append(Commit(commit, date, author, subject, tags))
    return commits


def pins_of(repository: Repository, commits: Sequence[str]) -> dict[str, Pin | None]:
    """Return each commit's XLA pin, or None where it can't be read."""
    files = files_behind_pin()
    texts = _read_texts(repository, [f"{commit}:{file}" for commit in commits for file in files])

    def read(commit: str, file: str) -> str | None:
        name = f"{commit}:{file}"
        if name in texts:
            return texts[name]
        # Any other file is one that a MODULE.bazel includes, under a name that may be no valid argument.
        if not file.isprintable():
            return None
        return repository.ask("cat-file", "blob", name)

    pins = {}
    for commit in commits:
        pin = read_pin(partial(read, commit))
        pins[commit] = anchored(pin, repository.name)
    return pins


def _read_texts(repository: Repository, names: list[str]) -> dict[str, str | None]:
    """Return the text of each `COMMIT:PATH`. Commits share most files, so each version of a file is read once."""
    blobs = repository.object_ids(names)
    distinct_blobs = list({blob for blob in blobs if blob})
    text_by_blob: dict[str | None, str] = {}
    for blob, content in zip(distinct_blobs, repository.read_objects(distinct_blobs), strict=True):
        if content is not None:
            text_by_blob[blob] = content.decode(errors="replace")
    return {name: text_by_blob.get(blob) for name, blob in zip(names, blobs, strict=True)}


def anchored(pin: Pin | None, pinned_by: str) -> Pin | None:
    """Return the pin with a relative repository, such as ../xla, resolved against the path or URL `pinned_by`."""
    if pin is None or not pin.repo.startswith("."):
        return pin
    scheme, separator, path = pinned_by.rpartition("://")
    resolved = os.path.normpath(os.path.join(path, pin.repo))
    return msgspec.structs.replace(pin, repo=scheme + separator + resolved)


def list_refs(repository: Repository) -> list[Ref]:
    """Return the branches and tags, newest first, and then the pull requests that have been fetched."""
    options = ["--sort=-creatordate", "--format=%(refname) %(creatordate:short)"]
    listing = repository.text("for-each-ref", *options, "refs/heads", "refs/remotes", "refs/tags")
    refs = []
    for line in listing.splitlines():
        full_name, _, date = line.partition(" ")
        _, namespace, name = full_name.split("/", 2)
        kind = RefKind.TAG if namespace == "tags" else RefKind.BRANCH
        if not name.endswith("/HEAD"):
            refs.append(Ref(name, kind, date))
    pull_refs = repository.text("for-each-ref", "--format=%(refname)", "refs/pull")
    numbers = [int(number) for number in re.findall(r"refs/pull/(\d+)/head", pull_refs)]
    return refs + pull_request_refs(numbers)


def pull_request_refs(numbers: Sequence[int]) -> list[Ref]:
    """Return a ref for each pull request, newest first."""
    return [Ref(f"pr/{number}", RefKind.PULL_REQUEST, "") for number in sorted(set(numbers), reverse=True)]


def describe_commit(repository: Repository, commit: str, *, with_diff: bool) -> str:
    """Return what `git show` prints, up to `DIFF_LIMIT`."""
    options = ["--format=medium", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"]
    if with_diff:
        options += ["--stat=100", "--patch"]
    else:
        options.append("--no-patch")
    # Git fails on a diff for which a partial clone lacks a file, and what it printed until then is still useful.
    output = repository.attempt("show", "--first-parent", *options, commit, "--").stdout
    text = output[:DIFF_LIMIT].decode(errors="replace")
    if len(output) > DIFF_LIMIT:
        text += "\n… cut here. git show gives the rest."
    return text


def uncommitted_diff(repository: Repository) -> str:
    """Return how the tracked files differ from HEAD, up to `DIFF_LIMIT`."""
    # Unlike `git diff`, diff-index never refreshes the user's index.
    diff = repository.run("diff-index", "--patch", "HEAD", "--")
    return diff[:DIFF_LIMIT].decode(errors="replace")


class Distance(NamedTuple):
    """How many commits a source has that its pin lacks, and the other way round."""

    ahead: int
    behind: int

    @property
    def total(self) -> int:
        return self.ahead + self.behind

    @property
    def is_far(self) -> bool:
        return max(self.ahead, self.behind) > FAR_FROM_PIN

    def __str__(self) -> str:
        parts = []
        if self.ahead:
            parts.append(f"{self.ahead:,} ahead of")
        if self.behind:
            parts.append(f"{self.behind:,} behind")
        if not parts:
            return "the pinned commit"
        return f"{' and '.join(parts)} the pin"


def measure_distance(repository: Repository, commit: str, pin: str) -> Distance | None:
    """Return how far `commit` is from `pin`, or None when the repository lacks one of them."""
    if commit == pin:
        return Distance(0, 0)
    counts = repository.ask("rev-list", "--left-right", "--count", f"{commit}...{pin}")
    if counts is None:
        return None
    ahead, behind = counts.split()
    return Distance(int(ahead), int(behind))


def describe_distance(distance: Distance | None, pin: str) -> str:
    if distance is None:
        return f"at an unknown distance from the pin {pin[:10]}, which this repository lacks"
    return str(distance)


def distance_from_pin(repository: Repository, commit: str, pin: str) -> str:
    """Return how far `commit` is from `pin`, in words."""
    return describe_distance(measure_distance(repository, commit, pin), pin)
