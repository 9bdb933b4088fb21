"""Finding a repository by its name, and keeping our own clones of those that are elsewhere."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from workbench.adapters.sources.repository import PULL_REQUEST, Repository, git_environment
from workbench.adapters.sources.spec import SourceSpec
from workbench.adapters.upstream.releases import JAX_REPOSITORIES, XLA_REPOSITORIES
from workbench.base.errors import BadInput, NotReady, suggest
from workbench.base.redaction import without_credentials
from workbench.base.settings import Home
from workbench.base.storage import digest, locked
from workbench.base.typed_files import is_path, is_url

Progress = Callable[[str], None]
FRESH_SECONDS = 600
_OWNER_AND_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_BRANCHES_AND_TAGS = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
# Give up on a connection that has stalled, rather than hang.
_PATIENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


class Unreachable(NotReady):
    pass


def quiet(_message: str) -> None:
    pass


class Clone(Repository):
    """Our own bare clone of a URL. The URL is never stored in it, since it may hold a token."""

    def __init__(self, home: Home, url: str, name: str) -> None:
        public = without_credentials(url).replace("***@", "").removesuffix("/").removesuffix(".git")
        readable = re.sub(r"[^\w.-]+", "-", "/".join(public.split("/")[-2:])).lower()
        super().__init__(home.repos / f"{readable}-{digest(public.lower())[:8]}.git", without_credentials(name))
        self.url = url
        self._fetched = self.path / "fetched"

    @property
    def is_here(self) -> bool:
        return self._fetched.exists()

    @property
    def age(self) -> float:
        return time.time() - self._fetched.stat().st_mtime

    def fetch(self, progress: Progress, refspecs: list[str] | None = None) -> None:
        """Bring all branches and tags up to date, or fetch only `refspecs`."""
        with locked(self.path.with_suffix(".lock")):
            if not self.is_here:
                self.path.mkdir(parents=True, exist_ok=True)
                self.run("init", "--quiet", "--bare")
            # A fetch that broke off leaves these, and git would build on them, or wait for them.
            for pattern in ("objects/*/*.temp", "*.lock", "refs/**/*.lock"):
                for leftover in self.path.glob(pattern):
                    leftover.unlink()
            self._download(refspecs or _BRANCHES_AND_TAGS, progress)
            if refspecs is None:
                if not self.is_here:
                    self._adopt_default_branch()
                self._fetched.touch()

    def pull_requests(self) -> list[int]:
        listing = self.ask("ls-remote", "--", self.url, "refs/pull/*/head") or ""
        return [int(number) for number in re.findall(r"refs/pull/(\d+)/head", listing)]

    def _adopt_default_branch(self) -> None:
        answer = self.ask("ls-remote", "--symref", "--", self.url, "HEAD") or ""
        if branch := re.match(r"ref: (refs/heads/\S+)", answer):
            self.run("symbolic-ref", "HEAD", branch[1])

    def _download(self, refspecs: list[str], progress: Progress) -> None:
        import git

        name = self.name

        class Relay(git.RemoteProgress):
            def update(self, op: int, done: str | float, total: str | float | None = None, message: str = "") -> None:
                phases = {self.RECEIVING: "receiving", self.RESOLVING: "resolving"}
                share = f" {float(done) / float(total):.0%}" if total else ""
                progress(f"Fetching {name}: {phases.get(op & self.OP_MASK, 'counting')}{share} {message}".rstrip())

        progress(f"Fetching {name}")
        relay = Relay()
        command = ["git", f"--git-dir={self.path}", "fetch", "--progress", "--prune", "--", self.url, *refspecs]
        process = git.Git().execute(command, as_process=True, env=git_environment() | _PATIENCE)
        handle = relay.new_message_handler()
        pending = b""
        # git ends a progress line with a carriage return, so reading by lines would show nothing until the end.
        while chunk := process.stderr.read1():
            *lines, pending = re.split(rb"[\r\n]", pending + chunk)
            for line in filter(None, lines):
                handle(line.decode(errors="replace"))
        try:
            process.wait()
        except git.GitCommandError:
            said = without_credentials(" ".join(relay.error_lines[:2] or relay.other_lines[-2:]))
            fix = "Check the name and your network, or give the path of a local clone."
            raise Unreachable(f"Can't fetch {name}: {said}", fix) from None


def locate(home: Home, name: str) -> Repository:
    """The repository that `name` means. Nothing is fetched."""
    place = home.settings.repositories.get(name.lower(), name)
    if is_path(place):
        return _local_clone(Path(place))
    if is_url(place) and not place.startswith("-"):
        return Clone(home, place, name)
    if _OWNER_AND_NAME.fullmatch(place):
        return Clone(home, f"https://github.com/{place}.git", name)
    known = (*JAX_REPOSITORIES, *XLA_REPOSITORIES)
    fix = f"{suggest(name, known)} A path starts with ., / or ~."
    raise BadInput(f"'{name}' is not owner/name, a URL or a path.", fix)


def _local_clone(path: Path) -> Repository:
    if not path.is_dir():
        siblings = [str(entry) for entry in path.parent.glob("*") if entry.is_dir()]
        raise BadInput(f"There is no folder {path}.", suggest(str(path), siblings, "Check the path."))
    repository = Repository(path)
    done = repository.attempt("rev-parse", "--show-prefix")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise BadInput(f"{path} is not a git repository that can be read: {said}", "Give the path of a clone.")
    if done.stdout.strip():
        raise BadInput(f"{path} is not the top of a git repository.", f"Did you mean {repository.work_tree}?")
    return repository


def origin_of(home: Home, repository: Repository) -> Clone | None:
    """Our own clone of what a local clone was cloned from. We fetch into that, never into the user's."""
    url = repository.ask("remote", "get-url", "origin") or ""
    url = re.sub(r"^(ssh://)?git@github\.com[:/]", "https://github.com/", url)
    return Clone(home, url, url) if url else None


def find_revision(home: Home, name: str, ref: str, progress: Progress = quiet) -> tuple[Repository, str]:
    """The commit that `ref` means, and the repository that has it. Fetches only when that can change the answer."""
    repository = locate(home, name)
    if not isinstance(repository, Clone):
        if commit := repository.find_commit(ref):
            return repository, commit
        if not PULL_REQUEST.fullmatch(ref) or not (origin := origin_of(home, repository)):
            raise repository.unknown_ref(ref)
        repository = origin
    return repository, _find_in_clone(repository, ref, progress)


def _find_in_clone(clone: Clone, ref: str, progress: Progress) -> str:
    commit = clone.find_commit(ref) if clone.is_here else None
    pull = PULL_REQUEST.fullmatch(ref)
    can_move = ref == "HEAD" or clone.ask("show-ref", "--verify", f"refs/heads/{ref}") is not None
    if commit and not pull and not (can_move and clone.age > FRESH_SECONDS):
        return commit
    try:
        if not pull or not clone.is_here:
            clone.fetch(progress)
        if pull:
            # Beside its head, an open request has a trial merge, which tells where it starts.
            clone.fetch(progress, [f"+refs/pull/{pull[1]}/*:refs/pull/{pull[1]}/*"])
        elif re.fullmatch(r"[0-9a-f]{40}", ref) and not clone.find_commit(ref):
            clone.fetch(progress, [f"{ref}:refs/commits/{ref}"])
    except Unreachable as error:
        if not clone.is_here:
            raise
        if commit is None:
            unknown = clone.unknown_ref(ref)
            raise BadInput(f"{unknown.message} {error.message}", unknown.fix) from None
        progress(f"Can't reach {clone.name}; using '{ref}' as it was last fetched.")
    if commit := clone.find_commit(ref):
        return commit
    raise clone.unknown_ref(ref)


def repository_and_ref(home: Home, spec: SourceSpec) -> tuple[str, str]:
    """For browsing, where a bare owner/name is a repository, unless the default repository has such a branch."""
    default, ref = home.settings.jax_repo, spec.ref or "HEAD"
    if spec.repo or not _OWNER_AND_NAME.fullmatch(ref) or PULL_REQUEST.fullmatch(ref):
        return spec.repo or default, ref
    usual = locate(home, default)
    return (default, ref) if usual.path.is_dir() and usual.find_commit(ref) else (ref, "HEAD")
