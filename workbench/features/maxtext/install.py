"""Installing MaxText and its requirements beside the wheels under test."""

import re
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbench.adapters.envs.environment import Installed
from workbench.adapters.envs.install import Installer, is_met
from workbench.adapters.envs.verify import find_damage
from workbench.adapters.wheels.metadata import applicable, declared_requirements, parse_name
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.storage import digest, write_atomically
from workbench.engine.runs.context import RunContext
from workbench.features.maxtext.model import ChosenMaxText, MaxTextPlan, checkout_in
from workbench.features.wheels.service import installer_for

# Its lists are a lock file written as floors, and its own setup takes the lowest too.
_AS_LOCKED = ["--resolution=lowest-direct"]


def install_maxtext(context: RunContext) -> None:
    maxtext = context.plan[MaxTextPlan].maxtext
    if maxtext is None:
        return
    installer = installer_for(context)
    environment = installer.environment
    install_requirements(installer, maxtext)
    if source := context.plan.resolved.sources.get("maxtext"):
        context.vault.check_out(source, checkout_in(environment))
    else:
        found = environment.packages().get("maxtext")
        if found is None or found.version != str(parse_name(maxtext.wheel).version):
            installer.add_wheel(maxtext.wheel)
    if damage := find_damage(environment, quickly=True):
        raise WorkbenchError(f"Installing {maxtext.title} changed {damage[0]}.", "workbench verify --restore")


def install_requirements(installer: Installer, maxtext: ChosenMaxText) -> None:
    """Install the requirements as locked. On a JAX newer than the lock, those built on JAX are the newest for it."""
    environment = installer.environment
    needs = applicable(maxtext.requirements, environment.spec.base.version)
    before = environment.packages()
    installer.install_missing(needs, essential=False, options=_AS_LOCKED)
    present = environment.packages()
    if "jax" not in present:
        return
    jax = present["jax"].version
    is_newer = bool(maxtext.locked_jax) and Version(jax) > Version(maxtext.locked_jax)
    # The last choice is remembered, so that a version that the user then installs stays until JAX or MaxText changes.
    marker = environment.folder / "maxtext-choice"
    choice = digest(jax, maxtext.requirements).encode()
    is_outdated = marker.read_bytes() != choice if marker.exists() else is_newer
    to_choose = []
    for name, wants_of_jax in _built_on_jax(needs, present, environment.spec.base.version).items():
        was_just_locked = is_newer and present[name] != before.get(name)
        if is_outdated or was_just_locked or not all(is_met(want, present) for want in wants_of_jax):
            to_choose.append(name)
    if movable := _without_the_users(installer, to_choose, before, present):
        how = "the newest for" if is_newer else "MaxText's own for"
        installer.console.say(f"Choosing {how} JAX {jax}: {', '.join(movable)}.")
        installer.resolve_again(movable, needs, before, [] if is_newer else _AS_LOCKED)
    write_atomically(marker, choice)


def _built_on_jax(needs: list[Requirement], present: dict[str, Installed], python: str) -> dict[str, list[Requirement]]:
    """Return the installed requirements that depend on jax, each with what it asks of it."""
    installed = sorted({canonicalize_name(need.name) for need in needs} & present.keys())
    wants = {name: _needs_of_jax(present[name], python) for name in installed}
    return {name: wants_of_jax for name, wants_of_jax in wants.items() if wants_of_jax}


def _without_the_users(
    installer: Installer, names: list[str], before: dict[str, Installed], present: dict[str, Installed]
) -> list[str]:
    """Return the packages that we may replace, and warn of the others."""
    kept = [name for name in names if _is_the_users(installer, present[name], before.get(name))]
    if kept:
        message = f"{', '.join(kept)} may not go with JAX {present['jax'].version}. Being yours, they stay as they are."
        installer.console.say(f"warning: {message}")
    return [name for name in names if name not in kept]


def _is_the_users(installer: Installer, package: Installed, before: Installed | None) -> bool:
    """Return whether a package came from the user's own checkout or URL, or was in their own environment already."""
    return (package.info / "direct_url.json").exists() or (not installer.spec.is_ours and before is not None)


def _needs_of_jax(package: Installed, python: str) -> list[Requirement]:
    """Return what an installed package asks of jax and jaxlib."""
    with suppress(OSError, BadInput):
        declared = declared_requirements((package.info / "METADATA").read_text(errors="replace"))
        # The other lines are not parsed, since an old package may have one that is no longer valid.
        about_jax = [line for line in declared if re.match(r"(?i)jax(lib)?(?![\w.-])", line)]
        return applicable(about_jax, python)
    return []
