"""Where the workbench keeps things, and the user's settings."""

import os
import re
import shlex
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.base.errors import BadInput, NotReady
from workbench.base.storage import digest
from workbench.base.typed_files import TypedToml, as_switch, check_utf8, expand_path, is_path

# build.py joins its Bazel command into an unquoted shell string, so only these characters get through whole.
SHELL_SAFE = re.compile(r"[A-Za-z0-9_@%+=:,./-]+")
NETWORK_FILESYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "wekafs", "fuse.sshfs", "9p")
_WORD_LISTS = ("container_engine", "container_options", "slurm_build", "slurm_test")
_SIZE = re.compile(r"(?P<number>\d{1,30}(?:\.\d+)?)\s*(?P<prefix>[kmgt]?)(?P<binary>i?)b?", re.IGNORECASE)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


class Settings(msgspec.Struct, frozen=True):
    """The keys of settings.toml, which docs/reference.md describes."""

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
    """Return the number of bytes in a size such as 200GB, 1.5g or 2MiB."""
    found = _SIZE.fullmatch(text.strip())
    if not found:
        raise BadInput(f"'{text}' is not a size.", "Write it like 200GB or 500MB.")
    base = 1024 if found["binary"] else 1000
    return int(float(found["number"]) * base ** _POWERS[found["prefix"].lower()])


def is_on_network(path: Path) -> bool:
    """Return whether `path` is on a network filesystem, such as NFS."""
    # Every command imports this module, and psutil would add 20 ms to each.
    import psutil

    # Of several mounts on one point, such as autofs and the NFS share that it brings, the last one counts.
    filesystems = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    real_path = path.resolve()
    for folder in (real_path, *real_path.parents):
        if filesystem := filesystems.get(str(folder)):
            return filesystem.startswith(NETWORK_FILESYSTEMS)
    return False


def _read_settings(path: Path) -> Settings:
    file = TypedToml(path, Settings.__struct_fields__)
    values = {}
    for key, typed in file.values.items():
        try:
            value = _parse_value(key, typed)
            # Each key is checked by itself, so that the error can name its line.
            msgspec.convert({key: value}, Settings)
        except (msgspec.ValidationError, ValueError) as error:
            raise file.error(key, str(error), "See Settings in docs/reference.md.") from None
        values[key] = _normalise_value(key, value, path.parent)
    return msgspec.convert(values, Settings)


def _parse_value(key: str, typed: object) -> object:
    """Return a value in its setting's type, where it was typed as text: a list of words, or a switch."""
    if key in _WORD_LISTS and isinstance(typed, str):
        return shlex.split(typed)
    if key == "remote_cache_read_only" and (switch := as_switch(typed)) is not None:
        return switch
    return typed


def _normalise_value(key: str, value: object, folder: Path) -> object:
    """Return a value without stray spaces, and with any path in it made absolute from `folder`."""
    if key == "repositories" and isinstance(value, dict):
        return {name.strip().lower(): _expand_if_path(place.strip(), folder) for name, place in value.items()}
    if not isinstance(value, str):
        return value
    text = value.strip()
    if key == "size_limit":
        return text or Settings().size_limit
    if key == "build_dir" and text:
        return expand_path(text, folder)
    return _expand_if_path(text, folder)


def _expand_if_path(text: str, folder: Path) -> str:
    return expand_path(text, folder) if is_path(text) else text


class Home:
    """The workbench's folders: all under `WORKBENCH_HOME`, or where XDG puts them."""

    def __init__(self, root: Path | None = None) -> None:
        if root is None and (named := os.environ.get("WORKBENCH_HOME")):
            root = Path(expand_path(named, Path.cwd()))
        if root is None:
            # Importing platformdirs takes 20 ms, which a home with a root need not pay.
            import platformdirs

            self.config = platformdirs.user_config_path("workbench")
            self.data = platformdirs.user_data_path("workbench")
            self.cache = platformdirs.user_cache_path("workbench")
        else:
            self.config = root
            self.data = root
            self.cache = root / "cache"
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
        """Make the folders. Each is private by itself, since the user may have made the home with any mode."""
        for folder in (self.data, self.cache, self.runs, self.store, self.envs, self.repos, self.locks, self.programs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def variables(self) -> dict[str, str]:
        """Return the variables that lead another process of ours to this home, from any directory."""
        return {"WORKBENCH_HOME": str(self.root)} if self.root else {}

    @cached_property
    def settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        return _read_settings(self.settings_file)

    @cached_property
    def build(self) -> Path:
        """The folder for worktrees, Bazel and tools: on a local disk, under a name that build.py can take."""
        if self.settings.build_dir:
            return Path(self.settings.build_dir)
        usual = self.cache / "build"
        if SHELL_SAFE.fullmatch(str(usual)) and not is_on_network(usual):
            return usual
        local = Path(f"/var/tmp/workbench-{os.getuid()}")
        local.mkdir(mode=0o700, exist_ok=True)
        if local.lstat().st_uid != os.getuid():
            raise NotReady(f"{local} belongs to another user.", f"Set build_dir in {self.settings_file}.")
        return local / digest(self.data)[:8]
