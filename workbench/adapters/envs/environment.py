"""An environment of ours, or the user's own, and what is installed in it."""

import csv
import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from packaging.utils import canonicalize_name

from workbench.adapters.host.pythons import Python
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.process import Container, output_of
from workbench.base.settings import Home
from workbench.base.storage import Stored, digest, load, load_to_change, save
from workbench.base.text import counted

# The scripts that run in an environment, without the workbench.
INSIDE = Path(__file__).with_name("inside")
# As a recipe's `env`, this stands for the twin of the default environment that studies use.
# A run that needs a twin of its own adds a digest. Either way there is one environment for each Python.
FOR_STUDIES = "for-studies"
_STUDY_ENVIRONMENT = re.compile(rf"{FOR_STUDIES}(-.+)?|cell-[0-9a-f]{{8}}")
_INFO_FOLDER = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+)(-py.*)?\.(dist|egg)-info")


class EnvSpec(msgspec.Struct, frozen=True):
    """Which environment it is. `python` is its own interpreter, and `base` is the one that it is made from."""

    name: str
    python: str
    base: Python
    is_ours: bool
    # For an image's Python: how to start a container of that image, and its platform in uv's spelling.
    container: Container | None = None
    platform: str = ""

    @property
    def root(self) -> Path:
        """The folder that holds its bin and lib."""
        return Path(self.python).parent.parent

    @property
    def site_packages(self) -> Path:
        return self.root / f"lib/python{self.base.version.replace('-ft', 't')}/site-packages"


class EnvState(Stored, kw_only=True):
    """An environment's env.json. `previous` holds the set of wheels that a rollback goes back to."""

    spec: EnvSpec
    wheels: list[Wheel] = []
    previous: list[Wheel] = []
    # The user's own JAX packages that stay beside the wheels.
    kept: list[str] = []
    # By wheel hash, how its installed files looked just after the install.
    stamps: dict[str, str] = {}
    # The `smoke_identity` of each of the last few smoke tests that passed.
    smoke_passed: list[str] = []
    # The run that installed the wheels.
    run: int | None = None
    # The recipe of that run, as JSON. Commands that enter the environment take its backend, ROCm and GPUs.
    recipe: dict[str, Any] | None = None

    @property
    def holdings(self) -> str:
        wheels = counted(len(self.wheels), "wheel")
        return f"{wheels} of run {self.run}" if self.run else wheels


class Loan(Stored, kw_only=True):
    """What an environment held when a study borrowed it, and when that last `changed`."""

    wheels: list[Wheel]
    previous: list[Wheel]
    run: int | None
    recipe: dict[str, Any] | None
    changed: float


class Installed(NamedTuple):
    """An installed package. `info` is its .dist-info or .egg-info folder."""

    version: str
    info: Path

    @property
    def site_packages(self) -> Path:
        return self.info.parent

    def files(self) -> list[Path]:
        """Return the files that its RECORD lists, or none when it has no RECORD."""
        try:
            with (self.info / "RECORD").open(newline="", errors="replace") as record:
                return [Path(os.path.normpath(self.site_packages / row[0])) for row in csv.reader(record) if row]
        except OSError:
            return []


# The packages of an environment, by their canonical names.
Packages = dict[str, Installed]


def is_for_studies(name: str) -> bool:
    return _STUDY_ENVIRONMENT.fullmatch(name) is not None


def list_environments(home: Home) -> list[EnvState]:
    """Return the environments, most recently changed first, and those of studies last."""
    files = sorted(home.envs.glob("*/env.json"), key=os.path.getmtime, reverse=True)
    files.sort(key=lambda file: is_for_studies(file.parent.name))
    return [state for file in files if (state := load(file, EnvState))]


def kept_wheels(home: Home, state: EnvState) -> list[Wheel]:
    """Return the wheels that an environment has or may go back to, after a rollback or after a study."""
    wheels = [*state.wheels, *state.previous]
    if loan := Environment(home, state.spec).loan:
        wheels += [*loan.wheels, *loan.previous]
    return wheels


class Environment:
    """The files of one environment, and the packages in it."""

    def __init__(self, home: Home, spec: EnvSpec) -> None:
        self.home = home
        self.spec = spec
        self.folder = home.envs / spec.name
        self.state_file = self.folder / "env.json"
        self._loan_file = self.folder / "loan.json"
        self.lock = self.folder / "lease"
        # Commands that have entered the environment share this lock. A run takes it alone to change the wheels.
        self.visitors = self.folder / "visitors"
        # Tests get a checkout apart from the build's, so that the next build need not wait for them.
        self.checkout = self.folder / "checkout"

    @property
    def state(self) -> EnvState:
        return load_to_change(self.state_file, EnvState) or EnvState(spec=self.spec)

    def update(self, **changes: object) -> None:
        """Store the environment's state, with these fields changed."""
        save(self.state_file, msgspec.structs.replace(self.state, spec=self.spec, **changes))

    @property
    def loan(self) -> Loan | None:
        return load(self._loan_file, Loan)

    def lend(self) -> None:
        """Note what it holds now, so that a study can put that back."""
        state = self.state
        changed = self.state_file.stat().st_mtime if state.wheels else 0.0
        loan = Loan(wheels=state.wheels, previous=state.previous, run=state.run, recipe=state.recipe, changed=changed)
        save(self._loan_file, loan)

    def end_loan(self) -> None:
        self._loan_file.unlink(missing_ok=True)

    @cached_property
    def _import_path(self) -> list[Path]:
        if self.spec.is_ours:
            return [self.spec.site_packages]
        output = output_of([self.spec.python, "-E", "-c", "import json, sys; print(json.dumps(sys.path[1:]))"])
        if not output:
            return []
        # The user's sitecustomize may print something first.
        last_line = output.rpartition("\n")[2]
        return [Path(entry) for entry in json.loads(last_line)]

    @property
    def site_packages(self) -> Path:
        """The folder that an install goes into."""
        if self.spec.is_ours:
            return self.spec.site_packages
        folder = output_of([self.spec.python, "-Ic", "import sysconfig; print(sysconfig.get_path('purelib'))"])
        return Path(folder or "")

    def packages(self) -> Packages:
        """Return the installed packages. Of two with one name, the one that Python would import counts."""
        # An install asks this several times. importlib.metadata would read every package's METADATA each time.
        packages: Packages = {}
        for folder in self._import_path:
            with suppress(OSError):
                for name in os.listdir(folder):
                    if found := _INFO_FOLDER.fullmatch(name):
                        package = Installed(found["version"], folder / name)
                        packages.setdefault(canonicalize_name(found["name"]), package)
        return packages

    def stamp(self, installed: Installed) -> str:
        """Return a digest that changes when any of a package's files is replaced, edited or removed."""
        files: list[object] = []
        site_packages = str(installed.site_packages)
        try:
            for line in (installed.info / "RECORD").read_text().splitlines():
                path, checksum, _size = line.rsplit(",", 2)
                # Only bytecode and RECORD itself have no checksum, and they may change harmlessly.
                if checksum:
                    status = os.stat(os.path.join(site_packages, path.strip('"')))
                    files.append((line, status.st_size, status.st_mtime_ns))
        except (OSError, ValueError):
            return "damaged"
        return digest(files)
