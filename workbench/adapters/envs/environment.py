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

from workbench.adapters.envs.request import EnvRequest
from workbench.adapters.host.containers import Image
from workbench.adapters.host.pythons import Python, find_python, python_among, python_at
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.errors import BadInput, suggest
from workbench.base.process import Container, output_of
from workbench.base.settings import Home
from workbench.base.storage import Stored, digest, load, load_to_change, save

INSIDE = Path(__file__).with_name("inside")
# As a recipe's `env`, this stands for the twin of the default environment that studies use.
# A run that needs a twin of its own adds a digest. Either way there is one environment for each Python.
FOR_STUDIES = "for-studies"
_STUDY_TWIN = re.compile(rf"{FOR_STUDIES}(-[0-9a-f]{{8}})?")
_STUDY_ENVIRONMENT = re.compile(rf"{FOR_STUDIES}(-.+)?|cell-[0-9a-f]{{8}}")


class EnvSpec(msgspec.Struct, frozen=True):
    """`python` is the environment's own interpreter, and `base` the one it is made from."""

    name: str
    python: str
    base: Python
    is_ours: bool
    # Set when its Python is an image's: how to enter that image, and the wheels that fit it in uv's spelling.
    container: Container | None = None
    platform: str = ""

    @property
    def site_packages(self) -> Path:
        return Path(self.python).parent.parent / f"lib/python{self.base.version.replace('-ft', 't')}/site-packages"


class EnvState(Stored, kw_only=True):
    spec: EnvSpec
    wheels: list[Wheel] = []
    previous: list[Wheel] = []
    # By wheel hash, how its installed files looked just after the install.
    stamps: dict[str, str] = {}
    # What the last few smoke tests that passed depended on.
    smoke_passed: list[str] = []
    run: int | None = None
    # The recipe of that run, as JSON. Commands that enter the environment take its backend, ROCm and GPUs.
    recipe: dict[str, Any] | None = None


class Loan(Stored, kw_only=True):
    """What an environment held when a study borrowed it, and when that last `changed`."""

    wheels: list[Wheel]
    previous: list[Wheel]
    run: int | None
    recipe: dict[str, Any] | None
    changed: float


class Installed(NamedTuple):
    version: str
    info: Path

    def files(self) -> list[Path]:
        """All that its installer says it wrote."""
        with suppress(OSError), (self.info / "RECORD").open(newline="", errors="replace") as record:
            return [Path(os.path.normpath(self.info.parent / row[0])) for row in csv.reader(record) if row]
        return []


def choose_environment(home: Home, request: EnvRequest) -> EnvSpec:
    if request.into:
        if request.env:
            raise BadInput("--env and --into name two environments.", "Give one of them.")
        python = python_at(request.into)
        if request.python and find_python(home, request.python).version != python.version:
            raise BadInput(f"{request.into} is Python {python.version}, not {request.python}.", "Leave --python out.")
        return EnvSpec(f"into-{digest(python.path)[:8]}", python.path, python, is_ours=False)
    existing = load_to_change(home.envs / request.env / "env.json", EnvState) if request.env else None
    if existing and existing.spec.container and not request.is_in_container:
        raise BadInput(f"The environment '{request.env}' belongs to an image.", "Give --container, or another --env.")
    if existing and not request.python:
        return existing.spec
    base = find_python(home, request.python)
    if existing and existing.spec.base.version != base.version:
        fix = "Give another --env name, or leave --python out."
        raise BadInput(f"The environment '{request.env}' has Python {existing.spec.base.version}.", fix)
    name = _name(request, f"py{base.version}")
    return EnvSpec(name, str(home.envs / name / "venv/bin/python"), base, is_ours=True)


def choose_environment_in(home: Home, request: EnvRequest, image: Image, container: Container) -> EnvSpec:
    existing = load_to_change(home.envs / request.env / "env.json", EnvState) if request.env else None
    base = python_among(image.pythons, request.python or (existing.spec.base.version if existing else ""))
    # uv knows these releases of glibc.
    glibc = int(image.facts.get("libc", "2.17").rpartition(".")[2])
    known = max(minor for minor in (17, 28, *range(31, 41)) if minor <= max(glibc, 17))
    platform = f"{image.facts.get('machine')}-manylinux_2_{known}"
    if existing and (existing.spec.base, existing.spec.platform) != (base, platform):
        raise BadInput(f"The environment '{request.env}' has another Python than this image's.", "Give another --env.")
    name = _name(request, f"py{base.version}-{image.id[:8]}")
    return EnvSpec(name, str(home.envs / name / "venv/bin/python"), base, True, container, platform)


def _name(request: EnvRequest, python: str) -> str:
    default = f"{request.purpose}-{python}"
    return f"{request.env}-{default}" if _STUDY_TWIN.fullmatch(request.env) else request.env or default


def is_for_studies(name: str) -> bool:
    return _STUDY_ENVIRONMENT.fullmatch(name) is not None


def list_environments(home: Home) -> list[EnvState]:
    """Most recently changed first, and those of studies last."""
    files = sorted(home.envs.glob("*/env.json"), key=os.path.getmtime, reverse=True)
    files.sort(key=lambda file: is_for_studies(file.parent.name))
    return [state for file in files if (state := load(file, EnvState))]


def kept_wheels(home: Home, state: EnvState) -> list[Wheel]:
    """Return the wheels that an environment has or may go back to, after a rollback or after a study."""
    loan = Environment(home, state.spec).loan
    return [*state.wheels, *state.previous, *(loan.wheels + loan.previous if loan else ())]


def named_environment(home: Home, name: str = "") -> "Environment":
    """By its name, or by the Python that --into named. With neither, the one that was changed last."""
    specs = {state.spec.name: state.spec for state in list_environments(home) if name or state.wheels}
    if not name and not specs:
        raise BadInput("There is no environment yet.", "Make one with: workbench run --until install")
    if "/" in name:
        name = choose_environment(home, EnvRequest(into=os.path.abspath(os.path.expanduser(name)))).name
    name = name or next(iter(specs))
    if name not in specs:
        raise BadInput(f"There is no environment '{name}'.", suggest(name, specs, "'workbench envs' lists them."))
    return Environment(home, specs[name])


class Environment:
    def __init__(self, home: Home, spec: EnvSpec) -> None:
        self.home = home
        self.spec = spec
        self.folder = home.envs / spec.name
        self.state_file = self.folder / "env.json"
        self._loan_file = self.folder / "loan.json"
        self.lock = self.folder / "lease"
        # Commands that entered it share this one, and a run takes it whole to change the wheels.
        self.visitors = self.folder / "visitors"
        # Tests get a checkout apart from the build's, so that the next build need not wait for them.
        self.checkout = self.folder / "checkout"

    @property
    def state(self) -> EnvState:
        return load_to_change(self.state_file, EnvState) or EnvState(spec=self.spec)

    def update(self, **changes: object) -> None:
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
        said = output_of([self.spec.python, "-E", "-c", "import json, sys; print(json.dumps(sys.path[1:]))"])
        return [Path(entry) for entry in json.loads((said or "[]").rpartition("\n")[2])]

    @property
    def site_packages(self) -> Path:
        """Where an install goes."""
        if self.spec.is_ours:
            return self.spec.site_packages
        return Path(
            output_of([self.spec.python, "-Ic", "import sysconfig; print(sysconfig.get_path('purelib'))"]) or ""
        )

    def packages(self) -> dict[str, Installed]:
        found: dict[str, Installed] = {}
        for folder in self._import_path:
            with suppress(OSError):
                for name in os.listdir(folder):
                    if parts := re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", name):
                        found.setdefault(canonicalize_name(parts[1]), Installed(parts[2], folder / name))
        return found

    def stamp(self, installed: Installed) -> str:
        """Changes when any of a package's files is replaced, edited or removed."""
        files: list[object] = []
        site = str(installed.info.parent)
        try:
            for line in (installed.info / "RECORD").read_text().splitlines():
                path, checksum, _ = line.rsplit(",", 2)
                if checksum:
                    found = os.stat(os.path.join(site, path.strip('"')))
                    files.append((line, found.st_size, found.st_mtime_ns))
        except (OSError, ValueError):
            return "damaged"
        return digest(files)
