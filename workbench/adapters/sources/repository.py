"""Reading a git repository where it is."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from workbench.base.errors import BadInput, NotReady, WorkbenchError, suggest
from workbench.base.process import capture

# A git hook or an editor may have pointed these at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE")
Parents = dict[str, list[str]]
TRUNKS = ("main", "master")
PULL_REQUEST = re.compile(r"pr/(\d+)")


class GitError(WorkbenchError):
    pass


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    # Even commands that only read will refresh an index, or fill a partial clone, unless told not to.
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class Repository:
    def __init__(self, path: Path, name: str = "", variables: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.name = name or str(path)
        self._environment = git_environment() | dict(variables or {})

    def attempt(self, *arguments: str, feed: bytes = b"") -> CompletedProcess[bytes]:
        done = capture(["git", "-C", self.path, *arguments], env=self._environment, feed=feed)
        if done.returncode == 127:
            raise NotReady("git is not installed.", "Install git and try again.")
        return done

    def run(self, *arguments: str, feed: bytes = b"") -> bytes:
        done = self.attempt(*arguments, feed=feed)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-600:]
            raise GitError(f"git {arguments[0]} failed in {self.name}: {said}")
        return done.stdout

    def text(self, *arguments: str, feed: bytes = b"") -> str:
        return self.run(*arguments, feed=feed).decode(errors="replace").strip()

    def ask(self, *arguments: str) -> str | None:
        """The answer to a question that may have none."""
        done = self.attempt(*arguments)
        return None if done.returncode else done.stdout.decode(errors="replace").strip()

    @cached_property
    def objects(self) -> str:
        return os.path.abspath(self.path / self.text("rev-parse", "--git-path", "objects"))

    @cached_property
    def work_tree(self) -> Path | None:
        top = self.ask("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def find_commit(self, ref: str) -> str | None:
        if pull := PULL_REQUEST.fullmatch(ref):
            spellings = [f"refs/pull/{pull[1]}/head", ref, f"refs/remotes/origin/{ref}"]
        else:
            spellings = [ref, f"refs/remotes/origin/{ref}"]
        for spelling in spellings:
            if commit := self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{spelling}^{{commit}}"):
                return commit if re.fullmatch(r"[0-9a-f]+", commit) else None
        return None

    def unknown_ref(self, ref: str) -> BadInput:
        names = self.text("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags", "refs/remotes")
        fix = suggest(ref, names.splitlines(), "Check the name, or fetch it first.")
        if os.path.exists(os.path.join(ref, ".git")):
            fix = f"For the folder of that name, write ./{ref}"
        return BadInput(f"{self.name} has no branch, tag or commit '{ref}'.", fix)

    def parents(self, revisions: Iterable[str]) -> Parents:
        """Return the parents of each commit that `git rev-list` gives for `revisions`. Parents come before children."""
        feed = "".join(f"{revision}\n" for revision in revisions).encode()
        listing = self.text("rev-list", "--topo-order", "--reverse", "--parents", "--stdin", feed=feed)
        return {commit: parents for commit, *parents in map(str.split, listing.splitlines())}

    def object_ids(self, names: Iterable[str]) -> list[str | None]:
        """Return the ids of many objects, named as `ID` or `COMMIT:PATH`. None for each that is not there."""
        request = b"".join(os.fsencode(name) + b"\n" for name in names)
        answers = self.text("cat-file", "--batch-check=%(objectname)", "--buffer", feed=request).splitlines()
        return [None if " " in answer else answer for answer in answers]

    def read_objects(self, names: Iterable[str]) -> list[bytes | None]:
        """Many objects, named as `ID` or `COMMIT:PATH`, in one call. None for each that is not there."""
        request = [os.fsencode(name) + b"\n" for name in names]
        answer = self.run("cat-file", "--batch", feed=b"".join(request))
        contents: list[bytes | None] = []
        position = 0
        for _ in request:
            end = answer.index(b"\n", position)
            size = answer[position:end].rpartition(b" ")[2]
            position = end + 1
            if size.isdigit():
                contents.append(answer[position : position + int(size)])
                position += int(size) + 1
            else:
                contents.append(None)
        return contents
