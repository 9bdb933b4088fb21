"""Where the workbench keeps things, and the user's settings."""

import os
import re
import shlex
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.base.errors import BadInput, NotReady
from workbench.base.storage import digest
from workbench.base.typed_files import TypedToml, as_switch, check_utf8, expand_path

# build.py joins its Bazel command into an unquoted shell string, so only these characters get through whole.
SHELL_SAFE = re.compile(r"[A-Za-z0-9_@%+=:,./-]+")
NETWORK_FILESYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "wekafs", "fuse.sshfs", "9p")
_WORD_LISTS = ("container_engine", "container_options", "slurm_build", "slurm_test")
_SIZE = re.compile(r"(\d{1,30}(?:\.\d+)?)\s*([kmgt]?)(i?)b?", re.IGNORECASE)


class Settings(msgspec.Struct, frozen=True):
    jax_repo: str = "jax-ml/jax"
    xla_repo: str = ""
    repositories: dict[str, str] = {}
    build_dir: str = ""
    size_limit: str = "200 GB"
    suites: dict[str, list[str] | str] = {}
    remote_cache: str = ""
    remote_cache_read_only: bool = False
    container_engine: list[str] | str = ""
    container_options: list[str] | str = ""
    slurm_build: list[str] | str = ""
    slurm_test: list[str] | str = ""


def parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip())
    if not found:
        raise BadInput(f"'{text}' is not a size.", "Write it like 200GB or 500MB.")
    power = " kmgt".index(found[2].lower() or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _as_meant(key: str, value: object) -> object:
    if key in _WORD_LISTS and isinstance(value, str):
        return shlex.split(value)
    return as_switch(value) if key == "remote_cache_read_only" and as_switch(value) is not None else value


def is_on_network(path: Path, mounts: Path = Path("/proc/self/mounts")) -> bool:
    try:
        table = [line.split()[1:3] for line in mounts.read_text(errors="replace").splitlines()]
    except OSError:
        return False
    real = path.resolve()
    holders = [(point, kind) for point, kind in table if real.is_relative_to(point.replace("\\040", " "))]
    # Of mounts on one point, such as autofs and the NFS share it brings, the last one counts.
    return bool(holders) and max(reversed(holders), key=lambda mount: len(mount[0]))[1].startswith(NETWORK_FILESYSTEMS)


class Home:
    """The workbench's folders: all under `WORKBENCH_HOME`, or where XDG puts them."""

    def __init__(self, root: Path | None = None) -> None:
        if root is None and (named := os.environ.get("WORKBENCH_HOME")):
            root = Path(expand_path(named, Path.cwd()))
        if root is None:
            import platformdirs

            self.config = platformdirs.user_config_path("workbench")
            self.data = platformdirs.user_data_path("workbench")
            self.cache = platformdirs.user_cache_path("workbench")
        else:
            self.config, self.data, self.cache = root, root, root / "cache"
        for folder in (self.data, self.cache):
            check_utf8(str(folder))
        self.root = root
        self.settings_file = self.config / "settings.toml"
        self.debug_log = self.data / "debug.log"
        self.runs = self.data / "runs"
        self.store = self.data / "store"
        self.envs = self.data / "envs"
        self.repos = self.data / "repos"
        self.locks = self.data / "locks"
        self.programs = self.data / "programs"

    def create(self) -> None:
        """Each folder is private by itself, since the user may have made the home with any mode."""
        for folder in (self.data, self.cache, self.runs, self.store, self.envs, self.repos, self.locks, self.programs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def variables(self) -> dict[str, str]:
        """What leads another process of ours to this home, from any directory."""
        return {"WORKBENCH_HOME": str(self.root)} if self.root else {}

    @cached_property
    def settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        file = TypedToml(self.settings_file, Settings.__struct_fields__)
        for key, value in file.values.items():
            try:
                file.values[key] = _as_meant(key, value)
                msgspec.convert({key: file.values[key]}, Settings)
            except (msgspec.ValidationError, ValueError) as error:
                raise file.error(key, str(error), "See Settings in docs/reference.md.") from None
        values = {key: self._tidy(key, value) for key, value in file.values.items()}
        return msgspec.convert(values, Settings)

    def _tidy(self, key: str, value: object) -> object:
        if isinstance(value, dict) and key == "repositories":
            return {name.strip().lower(): self._tidy("repository", place) for name, place in value.items()}
        if not isinstance(value, str):
            return value
        text = value.strip()
        if key == "size_limit":
            return text or Settings().size_limit
        is_path = text.startswith((".", "~", "/")) or (key == "build_dir" and text)
        return expand_path(text, self.config) if is_path else text

    @cached_property
    def build(self) -> Path:
        """The folder for worktrees, Bazel and tools: on a local disk, under a name that build.py can take."""
        if self.settings.build_dir:
            return Path(self.settings.build_dir)
        usual = self.cache / "build"
        if SHELL_SAFE.fullmatch(str(usual)) and not is_on_network(usual):
            return usual
        own = Path(f"/var/tmp/workbench-{os.getuid()}")
        own.mkdir(mode=0o700, exist_ok=True)
        if own.lstat().st_uid != os.getuid():
            raise NotReady(f"{own} belongs to another user.", f"Set build_dir in {self.settings_file}.")
        return own / digest(self.data)[:8]
