"""Putting an exact set of wheels into an environment, and changing nothing else in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbench.adapters.envs.backup import Backup, remove_files
from workbench.adapters.envs.environment import Environment, EnvSpec, EnvState, Installed, Packages
from workbench.adapters.envs.guard import Guard
from workbench.adapters.envs.verify import ROCM_PACKAGE, difference, installed_members
from workbench.adapters.host.tools import base_python, uv_program, uv_variables
from workbench.adapters.wheels.metadata import Wheel, requirements
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import Console, Step
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName


def create_step(home: Home, spec: EnvSpec) -> Step:
    """Return the step that makes an empty virtual environment."""
    venv = str(spec.root)
    if spec.container:
        argv = [spec.base.path, "-m", "venv", "--without-pip", venv]
        return Step(StageName.INSTALL, "/", argv, isolated=True, container=spec.container)
    base = spec.base.path or spec.base.version
    argv = [uv_program(), "venv", "--quiet", "--no-project", "--allow-existing", "--python", base, venv]
    return Step(StageName.INSTALL, "/", argv, uv_variables(home))


def pip_step(home: Home, spec: EnvSpec, verb: str, arguments: Sequence[str]) -> Step:
    """Return the step that runs `uv pip install` or `uv pip uninstall` on an environment."""
    argv = [uv_program(), "pip", verb]
    if spec.container:
        # uv runs outside the container, where the user's mirrors, logins and certificates are.
        argv += ["--python", base_python(), f"--target={spec.site_packages}"]
        if verb == "install":
            argv.append(f"--python-version={spec.base.version.removesuffix('-ft')}")
            argv.append(f"--python-platform={spec.platform}")
    elif spec.is_ours:
        argv += ["--python", spec.python]
    else:
        argv += ["--python", spec.python, "--break-system-packages"]
        if verb == "install":
            # The user's own Python gets copies, so that editing one of its files can't change our cache.
            argv.append("--link-mode=copy")
    # Inside `workbench shell`, these variables pin the very wheels that are about to be replaced.
    unset = ["UV_CONSTRAINT", "UV_PYTHON"] if "WORKBENCH_ENV" in os.environ else []
    return Step(StageName.INSTALL, "/", [*argv, *arguments], uv_variables(home), unset)


@dataclass
class _Changes:
    """What must happen to an environment for it to have a set of wheels."""

    # Dependencies of the wheels that are absent, or of a version that does not fit.
    requirements: list[Requirement]
    # Packages to remove: wheels of ours that the new set lacks, and any other ROCm plugin.
    leftovers: list[str]
    # Wheels that are absent, or whose files have changed since we installed them.
    wheels: list[Wheel]

    @property
    def is_empty(self) -> bool:
        return not (self.requirements or self.leftovers or self.wheels)

    def replaced_packages(self, installed: Packages) -> list[str]:
        """Return the installed packages that are removed or written over."""
        written_over = [wheel.name.package for wheel in self.wheels if wheel.name.package in installed]
        return [*self.leftovers, *written_over]


class Installer:
    def __init__(self, environment: Environment, console: Console, find_links: Sequence[str] = ()) -> None:
        self.environment = environment
        self.spec = environment.spec
        self.console = console
        self._find_links_options = [f"--find-links={place}" for place in find_links]
        # What the user's own environment had before our wheels first replaced it.
        self._originals = Backup(environment.folder / "originals")

    def install(self, wheels: list[Wheel], run: int | None, kept: Sequence[str] | None = None) -> None:
        """Give the environment exactly these wheels, and note `run` as their source. A failure changes nothing.

        The user's own packages that are `kept` stay beside them. By default these are the ones that stayed last time.
        """
        self._create_if_missing()
        state = self.environment.state
        installed = self.environment.packages()
        stamps = self._stamps(wheels, installed)
        kept = [name for name in (state.kept if kept is None else kept) if name not in _package_names(wheels)]
        changes = _Changes(
            requirements=self._unmet_requirements(wheels, installed, kept),
            leftovers=[name for name in _leftovers(wheels, state.wheels, installed) if name not in kept],
            wheels=[wheel for wheel in wheels if stamps[wheel.sha256] != state.stamps.get(wheel.sha256)],
        )
        if changes.is_empty:
            self.console.say("The environment already has exactly these wheels.")
        else:
            self._apply(changes, installed, state)
            stamps |= self._stamps(changes.wheels, self.environment.packages())
        is_same_set = {wheel.sha256 for wheel in wheels} == {wheel.sha256 for wheel in state.wheels}
        previous = state.previous if is_same_set else state.wheels
        self.environment.update(wheels=wheels, kept=kept, previous=previous, stamps=stamps, run=run)
        Guard(self.environment).refresh()

    def _create_if_missing(self) -> None:
        if not self.spec.is_ours:
            return
        # An image's Python is a link that leads nowhere outside its container.
        has_python = os.path.lexists(self.spec.python) if self.spec.container else os.path.exists(self.spec.python)
        if has_python and self.environment.state_file.exists():
            return
        self._run(create_step(self.environment.home, self.spec), f"Python {self.spec.base.version}'s environment")
        self.environment.update()

    def _stamps(self, wheels: list[Wheel], installed: Packages) -> dict[str, str]:
        """Return, by each wheel's hash, how the files of its package look now."""
        stamps = {}
        for wheel in wheels:
            package = installed.get(wheel.name.package)
            stamps[wheel.sha256] = self.environment.stamp(package) if package else "absent"
        return stamps

    def _unmet_requirements(self, wheels: list[Wheel], installed: Packages, kept: list[str]) -> list[Requirement]:
        """Return what the wheels need, apart from each other, that the environment lacks."""
        own_packages = {*_package_names(wheels), *kept}
        unmet = []
        for wheel in wheels:
            for need in requirements(wheel.file, self.spec.base.version):
                if canonicalize_name(need.name) not in own_packages and not is_met(need, installed):
                    unmet.append(need)
        return unmet

    def _apply(self, changes: _Changes, installed: Packages, state: EnvState) -> None:
        at_risk = changes.replaced_packages(installed)
        if not self.spec.is_ours:
            self._keep_originals(at_risk, installed, state)
        elif changes.requirements:
            # In an environment of ours, uv may upgrade any package to meet a requirement.
            at_risk = list(installed)
        with self._undone_on_failure(installed, at_risk, changes.wheels):
            self.install_missing(changes.requirements, essential=True)
            if changes.leftovers:
                self._pip("uninstall", changes.leftovers, "the removal of " + ", ".join(changes.leftovers))
            if changes.wheels:
                self._report_outside_edits(changes.wheels, installed, state)
                self._install_wheel_files(changes.wheels, installed)

    def _keep_originals(self, names: list[str], installed: Packages, state: EnvState) -> None:
        """Set aside each of these packages that is the user's own, unless an earlier install did."""
        ours = _package_names(state.wheels)
        for name in names:
            if name not in ours and name not in self._originals.names:
                self._originals.keep(name, installed[name])

    def put_originals_back(self) -> list[str]:
        """Take our wheels out of the user's own environment, and return the names of the packages that are back."""
        environment = self.environment
        originals = self._originals.names
        wheels = environment.state.wheels
        if self.spec.is_ours or not (wheels or originals):
            message = f"'{self.spec.name}' has no earlier packages of yours to put back."
            raise BadInput(message, "--original is for an environment that --into changed.")
        to_remove = {*originals, *_package_names(wheels)}
        _remove_packages([package for name, package in environment.packages().items() if name in to_remove])
        self._originals.put_back()
        environment.update(wheels=[], previous=wheels, stamps={}, run=None)
        self._originals.discard()
        Guard(environment).refresh()
        return originals

    @contextmanager
    def _undone_on_failure(self, before: Packages, at_risk: list[str], new_wheels: list[Wheel]) -> Iterator[None]:
        """If the block fails or is cancelled, remove what it added and restore the packages that were `at_risk`."""
        backup = Backup(self.environment.folder / "before-install")
        backup.discard()
        for name in at_risk:
            backup.keep(name, before[name])
        try:
            yield
        except BaseException:
            now = self.environment.packages()
            _remove_packages([package for name, package in now.items() if name in at_risk or name not in before])
            if self.spec.is_ours:
                # A package that was cut short has no record of its files, so its wheel must say what they are.
                site = self.spec.site_packages
                for wheel in new_wheels:
                    remove_files([site / member.filename for member in installed_members(wheel)], site)
            backup.put_back()
            raise
        finally:
            backup.discard()

    def _report_outside_edits(self, wheels: list[Wheel], installed: Packages, state: EnvState) -> None:
        for wheel in wheels:
            was_installed_by_us = wheel.sha256 in state.stamps
            if was_installed_by_us and (problem := difference(wheel, installed.get(wheel.name.package))):
                self.console.say(f"{wheel.name.package} was changed from outside, and is restored: {problem}.")

    def _install_wheel_files(self, wheels: list[Wheel], installed: Packages) -> None:
        """Install the wheels, and check that the installed files are theirs. A wheel that differs gets a second try."""
        # A file that was edited in any environment is edited in uv's cache too, since they are hard links.
        for cache_options in ([], ["--no-cache"]):
            names = [wheel.name.package for wheel in wheels]
            reinstalls = [f"--reinstall-package={name}" for name in names if name in installed]
            options = ["--no-deps", "--offline", *cache_options, *reinstalls]
            self._pip("install", [*options, *(wheel.file for wheel in wheels)], "the wheels")
            installed = self.environment.packages()
            wheels = [wheel for wheel in wheels if difference(wheel, installed.get(wheel.name.package))]
            if not wheels:
                return
        fix = f"Check that no other copy comes first on the import path of {self.spec.python}."
        raise WorkbenchError(f"The installed {wheels[0].name.package} differs from its wheel.", fix)

    def install_missing(self, needs: list[Requirement], *, essential: bool, options: Sequence[str] = ()) -> None:
        """Install the requirements that are not met. In the user's own environment, no package that is there changes.

        A requirement that would change a pinned package is an error if it is `essential`, and otherwise a warning.
        """
        installed = self.environment.packages()
        pinned = self._pinned_packages(installed)
        unmet = {str(need): need for need in needs if not is_met(need, installed)}
        to_install = []
        for need in unmet.values():
            name = canonicalize_name(need.name)
            if name not in pinned or name not in installed:
                to_install.append(need)
                continue
            conflict = f"{need} is needed, but {self.spec.python} has {installed[name].version}"
            if essential:
                raise WorkbenchError(f"{conflict}. Nothing was changed.", "Upgrade it yourself, or leave --into out.")
            self.console.say(f"warning: {conflict}. It stays as it is.")
        if to_install:
            self._install_requirements(to_install, pinned, options)

    def resolve_again(
        self, names: Sequence[str], needs: list[Requirement], before: Packages, options: Sequence[str]
    ) -> None:
        """Choose the versions of `names` afresh. In the user's own environment, what was there `before` stays."""
        pinned = self._pinned_packages(before)
        unpinned_needs = [need for need in needs if canonicalize_name(need.name) not in pinned]
        upgrades = [f"--upgrade-package={name}" for name in names]
        self._install_requirements(unpinned_needs, pinned, [*options, *upgrades])

    def _pinned_packages(self, installed: Packages) -> set[str]:
        """Return the packages whose versions must not change: our wheels, or all that the user's environment has."""
        return _package_names(self.environment.state.wheels) if self.spec.is_ours else set(installed)

    def _install_requirements(self, needs: list[Requirement], pinned: set[str], options: Sequence[str]) -> None:
        pins = []
        for name, package in self.environment.packages().items():
            if name in pinned and _valid_version(package):
                pins.append(f"{name}=={package.version}\n")
        constraints = self.environment.folder / "constraints.txt"
        constraints.parent.mkdir(parents=True, exist_ok=True)
        # uv warns of an empty file, and a bare name constrains nothing.
        constraints.write_text("".join(pins) or "pip\n")
        # The markers were evaluated for the environment's Python already, and uv may be running with another.
        for need in needs:
            need.marker = None
        # uv splits a path in --constraints at spaces, which a URL has none of.
        arguments = [f"--constraints={constraints.as_uri()}", *options, *self._find_links_options]
        self._pip("install", [*arguments, *map(str, needs)], "the requirements")

    def add_wheel(self, file: str) -> None:
        """Install a wheel that is none of JAX's four, without its dependencies."""
        self._pip("install", ["--no-deps", "--offline", file], Path(file).name)

    def _pip(self, verb: str, arguments: list[str], subject: str) -> None:
        self._run(pip_step(self.environment.home, self.spec, verb, arguments), subject)

    def _run(self, step: Step, subject: str) -> None:
        if self.console.run(step) != 0:
            raise WorkbenchError(f"uv failed on {subject} in '{self.spec.name}'.", "The log has its reason.")


def is_met(need: Requirement, installed: Packages) -> bool:
    """Return whether a package that fits `need` is installed. One whose version can't be read is taken to fit."""
    package = installed.get(canonicalize_name(need.name))
    if package is None:
        return False
    version = _valid_version(package)
    return version is None or need.specifier.contains(version, prereleases=True)


def _valid_version(package: Installed) -> Version | None:
    try:
        return Version(package.version)
    except InvalidVersion:
        return None


def _package_names(wheels: list[Wheel]) -> set[str]:
    return {wheel.name.package for wheel in wheels}


def _leftovers(wheels: list[Wheel], earlier_wheels: list[Wheel], installed: Packages) -> list[str]:
    """Return the installed packages that must go: earlier wheels that are not wanted now, and other ROCm plugins."""
    wanted = _package_names(wheels)
    earlier = _package_names(earlier_wheels)
    return [name for name in installed if name not in wanted and (name in earlier or ROCM_PACKAGE.match(name))]


def _remove_packages(packages: list[Installed]) -> None:
    for package in packages:
        remove_files(package.files(), package.site_packages)
