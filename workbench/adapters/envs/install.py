"""Putting an exact set of wheels into an environment, and changing nothing else in it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbench.adapters.envs.backup import Backup, remove_files
from workbench.adapters.envs.environment import Environment, EnvSpec, Installed
from workbench.adapters.envs.guard import Guard
from workbench.adapters.envs.verify import ROCM_PACKAGE, difference, installed_members
from workbench.adapters.host.tools import base_python, uv_program, uv_variables
from workbench.adapters.wheels.metadata import Wheel, requirements
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import Console, Step
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName


def create_step(home: Home, spec: EnvSpec) -> Step:
    venv = str(Path(spec.python).parent.parent)
    if spec.container:
        argv = [spec.base.path, "-m", "venv", "--without-pip", venv]
        return Step(StageName.INSTALL, "/", argv, isolated=True, container=spec.container)
    base = spec.base.path or spec.base.version
    argv = [uv_program(), "venv", "--quiet", "--no-project", "--allow-existing", "--python", base, venv]
    return Step(StageName.INSTALL, "/", argv, uv_variables(home))


def pip_step(home: Home, spec: EnvSpec, verb: str, arguments: Sequence[str]) -> Step:
    argv = [uv_program(), "pip", verb, "--python", base_python() if spec.container else spec.python]
    if spec.container:
        # From outside the container, where the user's mirrors, logins and certificates are.
        fitting = [f"--python-version={spec.base.version.removesuffix('-ft')}", f"--python-platform={spec.platform}"]
        argv += [f"--target={spec.site_packages}", *fitting * (verb == "install")]
    elif not spec.is_ours:
        # The user named this Python. Its files are copies, so that editing one can't change our cache.
        argv += ["--break-system-packages", *(["--link-mode=copy"] if verb == "install" else [])]
    # Inside `workbench shell`, the guard holds the wheels that are about to be replaced.
    inherited_guard = ["UV_CONSTRAINT", "UV_PYTHON"] if "WORKBENCH_ENV" in os.environ else []
    return Step(StageName.INSTALL, "/", [*argv, *arguments], uv_variables(home), inherited_guard)


class Installer:
    def __init__(self, environment: Environment, console: Console, find_links: Sequence[str] = ()) -> None:
        self.environment = environment
        self.spec = environment.spec
        self.console = console
        self._places = [f"--find-links={place}" for place in find_links]
        # What the user's own environment had before our wheels first replaced it.
        self._originals = Backup(environment.folder / "originals")

    def install(self, wheels: list[Wheel], run: int | None) -> None:
        environment = self.environment
        has_python = os.path.lexists if self.spec.container else os.path.exists
        if self.spec.is_ours and not (has_python(self.spec.python) and (environment.folder / "env.json").exists()):
            self._run(create_step(environment.home, self.spec), f"Python {self.spec.base.version}'s environment")
            environment.update()
        state, present = environment.state, environment.packages()
        names, ours_before = ({wheel.name.package for wheel in chosen} for chosen in (wheels, state.wheels))
        needs = [need for wheel in wheels for need in requirements(wheel.file, self.spec.base.version)]
        needs = [need for need in needs if canonicalize_name(need.name) not in names and not is_met(need, present)]
        leftovers = [
            name for name in present if name not in names and (ROCM_PACKAGE.match(name) or name in ours_before)
        ]
        stamps = {wheel.sha256: self._stamp(wheel, present) for wheel in wheels}
        outdated = [wheel for wheel in wheels if stamps[wheel.sha256] != state.stamps.get(wheel.sha256)]
        replaced = [*leftovers, *(wheel.name.package for wheel in outdated if wheel.name.package in present)]
        for name in replaced:
            if not self.spec.is_ours and name not in (*ours_before, *self._originals.names):
                self._originals.keep(name, present[name])
        if needs or leftovers or outdated:
            with self._whole_or_not_at_all(
                present, list(present) if needs and self.spec.is_ours else replaced, outdated
            ):
                self.install_missing(needs, essential=True)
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
        Guard(environment).refresh()

    def put_originals_back(self) -> list[str]:
        """Take our wheels out of the user's own environment. Returns the packages that are back."""
        environment, names = self.environment, self._originals.names
        if self.spec.is_ours or not (environment.state.wheels or names):
            message = f"'{self.spec.name}' has no earlier packages of yours to put back."
            raise BadInput(message, "--original is for an environment that --into changed.")
        ours = {*names, *(wheel.name.package for wheel in environment.state.wheels)}
        _remove(installed for name, installed in environment.packages().items() if name in ours)
        self._originals.put_back()
        environment.update(wheels=[], previous=environment.state.wheels, stamps={}, run=None)
        self._originals.discard()
        Guard(environment).refresh()
        return names

    @contextmanager
    def _whole_or_not_at_all(
        self, before: dict[str, Installed], at_risk: list[str], coming: list[Wheel]
    ) -> Iterator[None]:
        backup = Backup(self.environment.folder / "before-install")
        backup.discard()
        for name in at_risk:
            backup.keep(name, before[name])
        try:
            yield
        except BaseException:
            now = self.environment.packages()
            _remove(installed for name, installed in now.items() if name in at_risk or name not in before)
            if self.spec.is_ours:
                # A package that was cut short has no record of its files.
                site = self.spec.site_packages
                remove_files((site / member.filename for wheel in coming for member in installed_members(wheel)), site)
            backup.put_back()
            raise
        finally:
            backup.discard()

    def _install_files(self, wheels: list[Wheel], present: dict[str, Installed], stamps: dict[str, str]) -> None:
        for wheel in wheels:
            if wheel.sha256 in stamps and (problem := difference(wheel, present.get(wheel.name.package))):
                self.console.say(f"{wheel.name.package} was changed from outside, and is restored: {problem}.")
        for _ in range(2):
            again = [f"--reinstall-package={wheel.name.package}" for wheel in wheels if wheel.name.package in present]
            self._pip("install", ["--no-deps", "--offline", *again, *(wheel.file for wheel in wheels)], "the wheels")
            present = self.environment.packages()
            wheels = [wheel for wheel in wheels if difference(wheel, present.get(wheel.name.package))]
            if not wheels:
                return
            # A file that was edited in any environment is edited in uv's cache too, since they are hard links.
            # uv unpacks a wheel afresh once its ctime has changed.
            for wheel in wheels:
                os.chmod(wheel.file, os.stat(wheel.file).st_mode)
        fix = f"Check that no other copy comes first on the import path of {self.spec.python}."
        raise WorkbenchError(f"The installed {wheels[0].name.package} differs from its wheel.", fix)

    def _stamp(self, wheel: Wheel, present: dict[str, Installed]) -> str:
        installed = present.get(wheel.name.package)
        return self.environment.stamp(installed) if installed else "absent"

    def install_missing(self, needs: list[Requirement], *, essential: bool, options: Sequence[str] = ()) -> None:
        """Add what is missing. In the user's own environment, no package that is there changes."""
        present = self.environment.packages()
        unmet = list({str(need): need for need in needs if not is_met(need, present)}.values())
        fixed = {wheel.name.package for wheel in self.environment.state.wheels} if self.spec.is_ours else set(present)
        for need in [need for need in unmet if canonicalize_name(need.name) in fixed & set(present)]:
            has = f"{need} is needed, but {self.spec.python} has {present[canonicalize_name(need.name)].version}"
            if essential:
                raise WorkbenchError(f"{has}. Nothing was changed.", "Upgrade it yourself, or leave --into out.")
            self.console.say(f"warning: {has}. It stays as it is.")
            unmet.remove(need)
        if unmet:
            self._resolve(unmet, fixed, options)

    def resolve_again(
        self, names: Sequence[str], needs: list[Requirement], before: dict[str, Installed], options: Sequence[str]
    ) -> None:
        """Choose the versions of `names` afresh. In the user's own environment, what was there `before` stays."""
        fixed = {wheel.name.package for wheel in self.environment.state.wheels} if self.spec.is_ours else set(before)
        free = [need for need in needs if canonicalize_name(need.name) not in fixed]
        self._resolve(free, fixed, [*options, *(f"--upgrade-package={name}" for name in names)])

    def _resolve(self, needs: list[Requirement], fixed: set[str], options: Sequence[str]) -> None:
        """Install `needs`, while the packages in `fixed` keep their versions."""
        present = self.environment.packages()
        pins = [f"{name}=={found.version}\n" for name, found in present.items() if name in fixed and _version(found)]
        self.environment.folder.mkdir(parents=True, exist_ok=True)
        (self.environment.folder / "constraints.txt").write_text("".join(pins) or "pip\n")
        # uv splits this option's value at spaces, which a URL has none of.
        constraints = f"--constraints={(self.environment.folder / 'constraints.txt').as_uri()}"
        for need in needs:
            need.marker = None
        self._pip("install", [constraints, *options, *self._places, *map(str, needs)], "the requirements")

    def add_wheel(self, file: str) -> None:
        """A wheel that is none of the four, without its dependencies."""
        self._pip("install", ["--no-deps", "--offline", file], Path(file).name)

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


def is_met(need: Requirement, present: dict[str, Installed]) -> bool:
    installed = present.get(canonicalize_name(need.name))
    if installed is None:
        return False
    version = _version(installed)
    return version is None or need.specifier.contains(version, prereleases=True)


def _remove(packages: Iterable[Installed]) -> None:
    for installed in list(packages):
        remove_files(installed.files(), installed.info.parent)
