"""Finding a repository by its name, and keeping our own clones of those that are elsewhere."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from workbench.adapters.sources.repository import PULL_REQUEST, Repository
from workbench.adapters.sources.spec import SourceSpec
from workbench.adapters.upstream.releases import JAX_REPOSITORIES, XLA_REPOSITORIES
from workbench.base.errors import BadInput, NotReady, suggest
from workbench.base.preview import NEEDS_FETCH, current_preview
from workbench.base.redaction import without_credentials
from workbench.base.settings import Home
from workbench.base.storage import digest, locked
from workbench.base.typed_files import is_path, is_url

# Is called with one line that says what slow work is going on.
ProgressCallback = Callable[[str], None]
# A branch is fetched again when the last fetch is older than this.
FRESH_SECONDS = 600
_OWNER_AND_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_FULL_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_BRANCHES_AND_TAGS = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
# An interrupted fetch leaves these files, and git would build on them, or wait for them.
_FETCH_LEFTOVERS = ("objects/*/*.temp", "*.lock", "refs/**/*.lock")


class Unreachable(NotReady):
    """A fetch failed."""


def quiet(_message: str) -> None:
    """Show no progress."""


class Clone(Repository):
    """Our own bare clone of a URL. The URL is never stored in it, since it may hold a token."""

    def __init__(self, home: Home, url: str, name: str) -> None:
        super().__init__(home.repos / _clone_folder_name(url), without_credentials(name))
        self.url = url
        self._fetch_marker = self.path / "fetched"

    @property
    def is_here(self) -> bool:
        """Whether the branches and tags have been fetched at least once."""
        return self._fetch_marker.exists()

    @property
    def is_stale(self) -> bool:
        """Whether the branches were fetched so long ago that they may have moved."""
        return time.time() - self._fetch_marker.stat().st_mtime > FRESH_SECONDS

    def fetch(self, progress: ProgressCallback, refspecs: list[str] | None = None) -> None:
        """Bring all branches and tags up to date, or fetch only `refspecs`."""
        if current_preview():
            raise Unreachable(f"{self.name} {NEEDS_FETCH}", "A run does that, and so does Ctrl+R on Commits.")
        # GitPython adds 80 ms to the start of a command, and few commands fetch.
        from workbench.adapters.sources.fetching import git_fetch

        with locked(self.path.with_suffix(".lock")):
            is_first_fetch = not self.is_here
            if is_first_fetch:
                self.path.mkdir(parents=True, exist_ok=True)
                self.run("init", "--quiet", "--bare")
            self._remove_leftovers()
            error = git_fetch(self, self.url, refspecs or _BRANCHES_AND_TAGS, progress)
            if error is not None:
                fix = "Check the name and your network, or give the path of a local clone."
                raise Unreachable(f"Can't fetch {self.name}: {error}", fix)
            if refspecs is None:
                if is_first_fetch:
                    self._adopt_default_branch()
                self._fetch_marker.touch()

    def pull_requests(self) -> list[int]:
        """Return the numbers of the remote's pull requests, or none if it can't be reached."""
        listing = self.ask("ls-remote", "--", self.url, "refs/pull/*/head") or ""
        return [int(number) for number in re.findall(r"refs/pull/(\d+)/head", listing)]

    def _remove_leftovers(self) -> None:
        for pattern in _FETCH_LEFTOVERS:
            for leftover in self.path.glob(pattern):
                leftover.unlink()

    def _adopt_default_branch(self) -> None:
        """Point HEAD at the branch that the remote's HEAD points at."""
        answer = self.ask("ls-remote", "--symref", "--", self.url, "HEAD") or ""
        if branch := re.match(r"ref: (refs/heads/\S+)", answer):
            self.run("symbolic-ref", "HEAD", branch[1])


def _clone_folder_name(url: str) -> str:
    """Return a name such as `rocm-xla-1a2b3c4d.git`. It is the same with any login, and with or without `.git`."""
    public_url = without_credentials(url).replace("***@", "")
    public_url = public_url.removesuffix("/").removesuffix(".git")
    owner_and_name = "/".join(public_url.split("/")[-2:])
    readable = re.sub(r"[^\w.-]+", "-", owner_and_name).lower()
    return f"{readable}-{digest(public_url.lower())[:8]}.git"


def locate(home: Home, name: str) -> Repository:
    """Return the repository that `name` means: owner/name on GitHub, a URL or a path. Nothing is fetched."""
    location = home.settings.repositories.get(name.lower(), name)
    if is_path(location):
        return _open_local_clone(Path(location))
    if is_url(location) and not location.startswith("-"):
        return Clone(home, location, name)
    if _OWNER_AND_NAME.fullmatch(location):
        return Clone(home, f"https://github.com/{location}.git", name)
    known = (*JAX_REPOSITORIES, *XLA_REPOSITORIES)
    fix = f"{suggest(name, known)} A path starts with ., / or ~."
    raise BadInput(f"'{name}' is not owner/name, a URL or a path.", fix)


def _open_local_clone(path: Path) -> Repository:
    if not path.is_dir():
        siblings = [str(entry) for entry in path.parent.glob("*") if entry.is_dir()]
        raise BadInput(f"There is no folder {path}.", suggest(str(path), siblings, "Check the path."))
    repository = Repository(path)
    result = repository.attempt("rev-parse", "--show-prefix")
    if result.returncode != 0:
        stderr = result.stderr.decode(errors="replace").strip()
        raise BadInput(f"{path} is not a git repository that can be read: {stderr}", "Give the path of a clone.")
    is_subfolder = bool(result.stdout.strip())
    if is_subfolder:
        raise BadInput(f"{path} is not the top of a git repository.", f"Did you mean {repository.work_tree}?")
    return repository


def _clone_of_origin(home: Home, repository: Repository) -> Clone | None:
    """Return our own clone of a local clone's origin. We fetch into that one, and never into the user's."""
    url = repository.ask("remote", "get-url", "origin")
    if not url:
        return None
    url = re.sub(r"^(ssh://)?git@github\.com[:/]", "https://github.com/", url)
    return Clone(home, url, url)


def find_revision(home: Home, name: str, ref: str, progress: ProgressCallback = quiet) -> tuple[Repository, str]:
    """Return the repository that has `ref`, and the commit that `ref` means. Fetch only if that can change it."""
    repository = locate(home, name)
    if isinstance(repository, Clone):
        return repository, _find_in_clone(repository, ref, progress)
    if commit := repository.find_commit(ref):
        return repository, commit
    # A user's clone seldom has the refs of pull requests, but its origin does.
    if PULL_REQUEST.fullmatch(ref) and (origin := _clone_of_origin(home, repository)):
        return origin, _find_in_clone(origin, ref, progress)
    raise repository.unknown_ref(ref)


def _find_in_clone(clone: Clone, ref: str, progress: ProgressCallback) -> str:
    """Return the commit that `ref` means. Without a network, the last fetch gives the answer."""
    last_fetched = clone.find_commit(ref) if clone.is_here else None
    if last_fetched and (current_preview() or not _may_have_moved(clone, ref)):
        return last_fetched
    try:
        _fetch_ref(clone, ref, progress)
    except Unreachable as error:
        if not clone.is_here:
            raise
        if last_fetched is None:
            unknown = clone.unknown_ref(ref)
            raise BadInput(f"{unknown.message} {error.message}", unknown.fix) from None
        progress(f"Can't reach {clone.name}; using '{ref}' as it was last fetched.")
    commit = clone.find_commit(ref)
    if commit is None:
        raise clone.unknown_ref(ref)
    return commit


def _may_have_moved(clone: Clone, ref: str) -> bool:
    """Return whether a fetch could give `ref` another commit. Tags and commit ids stay where they are."""
    if PULL_REQUEST.fullmatch(ref):
        return True
    if not clone.is_stale:
        return False
    return ref == "HEAD" or clone.ask("show-ref", "--verify", f"refs/heads/{ref}") is not None


def _fetch_ref(clone: Clone, ref: str, progress: ProgressCallback) -> None:
    if pull_request := PULL_REQUEST.fullmatch(ref):
        if not clone.is_here:
            clone.fetch(progress)
        # Beside its head, an open pull request has a trial merge, which tells where the request starts.
        refs = f"refs/pull/{pull_request[1]}/*"
        clone.fetch(progress, [f"+{refs}:{refs}"])
        return
    clone.fetch(progress)
    if _FULL_COMMIT_ID.fullmatch(ref) and not clone.find_commit(ref):
        # The commit is on no branch or tag, but the server may still give it by its id.
        clone.fetch(progress, [f"{ref}:refs/commits/{ref}"])


def repository_and_ref(home: Home, spec: SourceSpec) -> tuple[str, str]:
    """Return the repository and the ref to browse.

    A bare `owner/name` is a repository, unless the default repository has a branch of that name.
    """
    default_repo = home.settings.jax_repo
    ref = spec.ref or "HEAD"
    if spec.repo:
        return spec.repo, ref
    if PULL_REQUEST.fullmatch(ref) or not _OWNER_AND_NAME.fullmatch(ref):
        return default_repo, ref
    repository = locate(home, default_repo)
    if repository.path.is_dir() and repository.find_commit(ref):
        return default_repo, ref
    return ref, "HEAD"
