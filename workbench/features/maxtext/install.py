"""Installing MaxText and its requirements beside the wheels under test."""

import re
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbench.adapters.envs.environment import Installed
from workbench.adapters.envs.install import Installer, is_met
from workbench.adapters.envs.verify import find_damage
from workbench.adapters.wheels.metadata import applicable, parse_name
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.storage import digest, write_atomically
from workbench.engine.runs.context import RunContext
from workbench.features.maxtext.model import ChosenMaxText, checkout_in

# Its lists are a lock file written as floors, and its own setup takes the lowest too.
_AS_LOCKED = ["--resolution=lowest-direct"]


def install_maxtext(context: RunContext, installer: Installer, maxtext: ChosenMaxText) -> None:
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
    python = environment.spec.base.version
    needs = applicable(maxtext.requirements, python)
    before = environment.packages()
    installer.install_missing(needs, essential=False, options=_AS_LOCKED)
    present = environment.packages()
    if "jax" not in present:
        return
    jax = present["jax"].version
    is_newer = bool(maxtext.locked_jax) and Version(jax) > Version(maxtext.locked_jax)
    listed = {canonicalize_name(need.name) for need in needs} & present.keys()
    on_jax = {name: wants for name in sorted(listed) if (wants := _needs_of_jax(present[name], python))}
    # The last choice is remembered, so that a version that the user then installs stays until JAX or MaxText changes.
    marker, choice = environment.folder / "maxtext-choice", digest(jax, maxtext.requirements).encode()
    is_outdated = marker.read_bytes() != choice if marker.exists() else is_newer
    to_choose = [
        name
        for name, wants in on_jax.items()
        if is_outdated
        or (is_newer and present[name] != before.get(name))
        or not all(is_met(want, present) for want in wants)
    ]
    kept = [name for name in to_choose if _is_the_users(installer, present[name], before.get(name))]
    if kept:
        installer.console.say(
            f"warning: {', '.join(kept)} may not go with JAX {jax}. Being yours, they stay as they are."
        )
    if movable := [name for name in to_choose if name not in kept]:
        how = "the newest for" if is_newer else "MaxText's own for"
        installer.console.say(f"Choosing {how} JAX {jax}: {', '.join(movable)}.")
        installer.resolve_again(movable, needs, before, [] if is_newer else _AS_LOCKED)
    write_atomically(marker, choice)


def _is_the_users(installer: Installer, package: Installed, before: Installed | None) -> bool:
    """Return whether a package came from the user's own checkout or URL, or was in their own environment already."""
    return (package.info / "direct_url.json").exists() or (not installer.spec.is_ours and before is not None)


def _needs_of_jax(package: Installed, python: str) -> list[Requirement]:
    """Return what an installed package asks of jax and jaxlib."""
    with suppress(OSError, BadInput):
        headers = (package.info / "METADATA").read_text(errors="replace").partition("\n\n")[0]
        return applicable(re.findall(r"(?im)^Requires-Dist: (jax(?:lib)?(?![\w.-]).*)", headers), python)
    return []
