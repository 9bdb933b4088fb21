"""Putting an exact set of wheels into an environment, and changing nothing else in it."""

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbench.envs.environment import Environment, EnvSpec, Installed
from workbench.errors import WorkbenchError
from workbench.host.tools import uv_program, uv_variables
from workbench.process import Console, Step
from workbench.settings import Home
from workbench.wheels.metadata import Wheel, open_wheel, requirements

_ROCM_PACKAGE = re.compile(r"jax-rocm.*")
_NOT_INSTALLED_AS_IS = re.compile(r"[^/]+\.(data|dist-info)/|.*/$")


def create_step(home: Home, spec: EnvSpec) -> Step:
    venv = str(Path(spec.python).parent.parent)
    base = spec.base.path or spec.base.version
    argv = [uv_program(), "venv", "--quiet", "--no-project", "--allow-existing", "--python", base, venv]
    return Step("install", "/", argv, uv_variables(home))


def pip_step(home: Home, spec: EnvSpec, verb: str, arguments: Sequence[str]) -> Step:
    argv = [uv_program(), "pip", verb, "--python", spec.python]
    if not spec.is_ours:
        # The user named this Python. Its files are copies, so that editing one can't change our cache.
        argv += ["--break-system-packages", *(["--link-mode=copy"] if verb == "install" else [])]
    return Step("install", "/", [*argv, *arguments], uv_variables(home))


class Installer:
    def __init__(self, environment: Environment, console: Console, find_links: Sequence[str] = ()) -> None:
        self.environment = environment
        self.spec = environment.spec
        self.console = console
        self._places = [f"--find-links={place}" for place in find_links]

    def install(self, wheels: list[Wheel], run: int | None) -> None:
        environment = self.environment
        if self.spec.is_ours and not (os.path.exists(self.spec.python) and (environment.folder / "env.json").exists()):
            self._run(create_step(environment.home, self.spec), f"Python {self.spec.base.version}'s environment")
            environment.update()
        state = environment.state
        names = {wheel.name.package for wheel in wheels}
        needs = [need for wheel in wheels for need in requirements(wheel.file, self.spec.base.version)]
        # Dependencies go first: if they can't be met, the environment keeps the wheels it had.
        self.satisfy([need for need in needs if canonicalize_name(need.name) not in names], essential=True)

        present = environment.packages()
        ours_before = {wheel.name.package for wheel in state.wheels}
        leftovers = [
            name for name in present if name not in names and (_ROCM_PACKAGE.match(name) or name in ours_before)
        ]
        stamps = {wheel.sha256: self._stamp(wheel, present) for wheel in wheels}
        outdated = [wheel for wheel in wheels if stamps[wheel.sha256] != state.stamps.get(wheel.sha256)]
        if leftovers:
            self._pip("uninstall", leftovers, "the removal of " + ", ".join(leftovers))
        if outdated:
            self._install_files(outdated, present, state.stamps)
            present = environment.packages()
            stamps |= {wheel.sha256: self._stamp(wheel, present) for wheel in outdated}
        else:
            self.console.say("The environment already has exactly these wheels.")
        is_new_set = {wheel.sha256 for wheel in wheels} != {wheel.sha256 for wheel in state.wheels}
        environment.update(
            wheels=wheels, previous=state.wheels if is_new_set else state.previous, stamps=stamps, run=run
        )

    def _install_files(self, wheels: list[Wheel], present: dict[str, Installed], stamps: dict[str, str]) -> None:
        for wheel in wheels:
            if wheel.sha256 in stamps:
                self.console.say(f"{wheel.name.package} was changed from outside, and is restored.")
        for _ in range(2):
            again = [f"--reinstall-package={wheel.name.package}" for wheel in wheels if wheel.name.package in present]
            self._pip("install", ["--no-deps", "--offline", *again, *(wheel.file for wheel in wheels)], "the wheels")
            present = self.environment.packages()
            wheels = [wheel for wheel in wheels if not _is_installed_whole(wheel, present)]
            if not wheels:
                return
            # A file that was edited in any environment is edited in uv's cache too, since they are hard links.
            # uv unpacks a wheel afresh once its ctime has changed.
            for wheel in wheels:
                os.chmod(wheel.file, os.stat(wheel.file).st_mode)
        message = f"The installed {wheels[0].name.package} differs from its wheel."
        raise WorkbenchError(message, f"Check that no other copy comes first on the import path of {self.spec.python}.")

    def _stamp(self, wheel: Wheel, present: dict[str, Installed]) -> str:
        installed = present.get(wheel.name.package)
        return self.environment.stamp(installed) if installed else "absent"

    def satisfy(self, needs: list[Requirement], *, essential: bool) -> None:
        """Add what is missing. In the user's own environment, no package that is there changes."""
        present = self.environment.packages()
        unmet = list({str(need): need for need in needs if not _is_met(need, present)}.values())
        fixed = {wheel.name.package for wheel in self.environment.state.wheels} if self.spec.is_ours else set(present)
        for need in [need for need in unmet if canonicalize_name(need.name) in fixed & set(present)]:
            has = f"{need} is needed, but {self.spec.python} has {present[canonicalize_name(need.name)].version}"
            if essential:
                raise WorkbenchError(f"{has}. Nothing was changed.", "Upgrade it yourself, or leave --into out.")
            self.console.say(f"warning: {has}. It stays as it is.")
            unmet.remove(need)
        if not unmet:
            return
        pins = [f"{name}=={found.version}\n" for name, found in present.items() if name in fixed and _version(found)]
        self.environment.folder.mkdir(parents=True, exist_ok=True)
        (self.environment.folder / "constraints.txt").write_text("".join(pins) or "pip\n")
        # uv splits this option's value at spaces, which a URL has none of.
        constraints = f"--constraints={(self.environment.folder / 'constraints.txt').as_uri()}"
        for need in unmet:
            need.marker = None
        self._pip("install", [constraints, *self._places, *map(str, unmet)], "the requirements")

    def _pip(self, verb: str, arguments: list[str], what: str) -> None:
        self._run(pip_step(self.environment.home, self.spec, verb, arguments), what)

    def _run(self, step: Step, what: str) -> None:
        if self.console.run(step) != 0:
            raise WorkbenchError(f"uv failed on {what} in '{self.spec.name}'.", "The log has its reason.")


def _version(installed: Installed) -> Version | None:
    try:
        return Version(installed.version)
    except InvalidVersion:
        return None


def _is_met(need: Requirement, present: dict[str, Installed]) -> bool:
    installed = present.get(canonicalize_name(need.name))
    if installed is None:
        return False
    version = _version(installed)
    return version is None or need.specifier.contains(version, prereleases=True)


def _is_installed_whole(wheel: Wheel, present: dict[str, Installed]) -> bool:
    if (installed := present.get(wheel.name.package)) is None:
        return False
    with open_wheel(wheel.file) as archive:
        members = [member for member in archive.infolist() if not _NOT_INSTALLED_AS_IS.match(member.filename)]
    try:
        return all(_crc(installed.info.parent / member.filename) == member.CRC for member in members)
    except OSError:
        return False


def _crc(path: Path) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
