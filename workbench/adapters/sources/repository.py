"""Reading a git repository where it is."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from workbench.base.errors import BadInput, NotReady, WorkbenchError, suggest
from workbench.base.process import capture

# Each commit's parents, by commit.
Parents = dict[str, list[str]]
TRUNKS = ("main", "master")
PULL_REQUEST = re.compile(r"pr/(\d+)")
# A git hook or an editor may have pointed these variables at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE")
_GIT_VARIABLES = {
    # Without these two, even commands that only read will refresh the user's index, or fill a partial clone.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_COMMAND_NOT_FOUND = 127


class GitError(WorkbenchError):
    pass


def git_environment() -> dict[str, str]:
    """Return the environment in which git changes nothing unasked, never prompts, and answers in English."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    return inherited | _GIT_VARIABLES


def one_per_line(names: Iterable[str]) -> bytes:
    """Return `names` as the input of a git command that reads one from each line."""
    return b"".join(os.fsencode(name) + b"\n" for name in names)


class Repository:
    """Runs git in one folder. `name` is what messages call the repository, and `variables` go to each git command."""

    def __init__(self, path: Path, name: str = "", variables: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.name = name or str(path)
        self._environment = git_environment() | dict(variables or {})

    def attempt(self, *arguments: str, feed: bytes = b"") -> CompletedProcess[bytes]:
        """Run git with `feed` as its input, and return the result whether it succeeded or not."""
        result = capture(["git", "-C", self.path, *arguments], env=self._environment, feed=feed)
        if result.returncode == _COMMAND_NOT_FOUND:
            raise NotReady("git is not installed.", "Install git and try again.")
        return result

    def run(self, *arguments: str, feed: bytes = b"") -> bytes:
        """Run git and return its output. Raise `GitError` if it fails."""
        result = self.attempt(*arguments, feed=feed)
        if result.returncode != 0:
            stderr = result.stderr.decode(errors="replace").strip()
            raise GitError(f"git {arguments[0]} failed in {self.name}: {stderr[-600:]}")
        return result.stdout

    def text(self, *arguments: str, feed: bytes = b"") -> str:
        """Run git and return its output as stripped text. Raise `GitError` if it fails."""
        return self.run(*arguments, feed=feed).decode(errors="replace").strip()

    def ask(self, *arguments: str) -> str | None:
        """Run git and return its output as stripped text, or None if it fails."""
        result = self.attempt(*arguments)
        if result.returncode != 0:
            return None
        return result.stdout.decode(errors="replace").strip()

    @cached_property
    def objects(self) -> str:
        """The absolute path of the repository's object folder."""
        return os.path.abspath(self.path / self.text("rev-parse", "--git-path", "objects"))

    @cached_property
    def work_tree(self) -> Path | None:
        """The top of the working tree, or None for a bare repository."""
        top = self.ask("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def find_commit(self, ref: str) -> str | None:
        """Return the commit that `ref` names here or on origin, or None. `pr/N` names a pull request's head."""
        spellings = [ref, f"refs/remotes/origin/{ref}"]
        if pull_request := PULL_REQUEST.fullmatch(ref):
            spellings.insert(0, f"refs/pull/{pull_request[1]}/head")
        for spelling in spellings:
            answer = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{spelling}^{{commit}}")
            if answer:
                # git also verifies an exclusion such as ^main, and answers it with ^COMMIT.
                return answer if re.fullmatch(r"[0-9a-f]+", answer) else None
        return None

    def unknown_ref(self, ref: str) -> BadInput:
        """Return the error for a ref that the repository lacks, with the nearest name that it has."""
        if os.path.exists(os.path.join(ref, ".git")):
            fix = f"For the folder of that name, write ./{ref}"
        else:
            names = self.text("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags", "refs/remotes")
            fix = suggest(ref, names.splitlines(), "Check the name, or fetch it first.")
        return BadInput(f"{self.name} has no branch, tag or commit '{ref}'.", fix)

    def parents(self, revisions: Iterable[str]) -> Parents:
        """Return the parents of each commit that `git rev-list` gives for `revisions`. Parents come before children."""
        listing = self.text(
            "rev-list", "--topo-order", "--reverse", "--parents", "--stdin", feed=one_per_line(revisions)
        )
        graph = {}
        for line in listing.splitlines():
            commit, *parents = line.split()
            graph[commit] = parents
        return graph

    def object_ids(self, names: Iterable[str]) -> list[str | None]:
        """Return the id of each object, named as `ID` or `COMMIT:PATH`, or None for one that is missing."""
        answers = self.text("cat-file", "--batch-check=%(objectname)", "--buffer", feed=one_per_line(names))
        # For an object that it can't give, git answers with the name, a space and the reason.
        return [None if " " in answer else answer for answer in answers.splitlines()]

    def read_objects(self, names: Iterable[str]) -> list[bytes | None]:
        """Return the contents of each object, named as `ID` or `COMMIT:PATH`, or None for one that is missing."""
        answers = io.BytesIO(self.run("cat-file", "--batch", feed=one_per_line(names)))
        contents: list[bytes | None] = []
        # An answer is either the line "NAME missing", or the line "ID TYPE SIZE", the contents and a newline.
        while header := answers.readline():
            size = header.split()[-1]
            if size.isdigit():
                contents.append(answers.read(int(size)))
                answers.readline()
            else:
                contents.append(None)
        return contents
