"""Which environment a recipe or a command means."""

import os
import re

from workbench.adapters.envs.environment import FOR_STUDIES, Environment, EnvSpec, EnvState, list_environments
from workbench.adapters.envs.request import EnvRequest
from workbench.adapters.host.containers import Image
from workbench.adapters.host.pythons import find_python, python_among, python_at
from workbench.base.errors import BadInput, suggest
from workbench.base.process import Container
from workbench.base.settings import Home
from workbench.base.storage import digest, load_to_change

# For each of these minor versions of glibc 2, uv knows a manylinux platform.
_MANYLINUX_MINORS = (17, 28, *range(31, 41))
_STUDY_TWIN = re.compile(rf"{FOR_STUDIES}(-[0-9a-f]{{8}})?")


def choose_environment(home: Home, request: EnvRequest) -> EnvSpec:
    """Return the environment for a run on this machine: the user's own, a named one, or the default for its Python."""
    if request.into:
        return _users_own(home, request)
    existing = _existing_spec(home, request.env)
    if existing and existing.container and not request.is_in_container:
        raise BadInput(f"The environment '{request.env}' belongs to an image.", "Give --container, or another --env.")
    if existing and not request.python:
        return existing
    base = find_python(home, request.python)
    if existing and existing.base.version != base.version:
        fix = "Give another --env name, or leave --python out."
        raise BadInput(f"The environment '{request.env}' has Python {existing.base.version}.", fix)
    name = _environment_name(request, f"py{base.version}")
    return EnvSpec(name, _python_of(home, name), base, is_ours=True)


def choose_environment_in(home: Home, request: EnvRequest, image: Image, container: Container) -> EnvSpec:
    """Return the environment for a run in a container, which is made from one of the image's Pythons."""
    existing = _existing_spec(home, request.env)
    version = request.python
    if existing and not version:
        version = existing.base.version
    base = python_among(image.pythons, version)
    platform = _uv_platform(image)
    if existing and (existing.base != base or existing.platform != platform):
        raise BadInput(f"The environment '{request.env}' has another Python than this image's.", "Give another --env.")
    name = _environment_name(request, f"py{base.version}-{image.id[:8]}")
    return EnvSpec(name, _python_of(home, name), base, is_ours=True, container=container, platform=platform)


def named_environment(home: Home, name: str = "") -> Environment:
    """Return the environment of this name, or of the Python that --into named. With neither, the last one changed."""
    states = list_environments(home)
    if not name:
        for state in states:
            if state.wheels:
                return Environment(home, state.spec)
        raise BadInput("There is no environment yet.", "Make one with: workbench run --until install")
    if "/" in name:
        python = os.path.abspath(os.path.expanduser(name))
        name = _users_own(home, EnvRequest(into=python)).name
    specs = {state.spec.name: state.spec for state in states}
    if name not in specs:
        raise BadInput(f"There is no environment '{name}'.", suggest(name, specs, "'workbench envs' lists them."))
    return Environment(home, specs[name])


def _users_own(home: Home, request: EnvRequest) -> EnvSpec:
    if request.env:
        raise BadInput("--env and --into name two environments.", "Give one of them.")
    python = python_at(request.into)
    if request.python and find_python(home, request.python).version != python.version:
        raise BadInput(f"{request.into} is Python {python.version}, not {request.python}.", "Leave --python out.")
    return EnvSpec(f"into-{digest(python.path)[:8]}", python.path, python, is_ours=False)


def _existing_spec(home: Home, name: str) -> EnvSpec | None:
    if not name:
        return None
    state = load_to_change(home.envs / name / "env.json", EnvState)
    return state.spec if state else None


def _environment_name(request: EnvRequest, python: str) -> str:
    default = f"{request.purpose}-{python}"
    if _STUDY_TWIN.fullmatch(request.env):
        return f"{request.env}-{default}"
    return request.env or default


def _python_of(home: Home, name: str) -> str:
    return str(home.envs / name / "venv/bin/python")


def _uv_platform(image: Image) -> str:
    """Return the newest manylinux platform whose wheels run in the image, as --python-platform spells it."""
    glibc_minor = int(image.facts.get("libc", "2.17").rpartition(".")[2])
    minor = max((known for known in _MANYLINUX_MINORS if known <= glibc_minor), default=_MANYLINUX_MINORS[0])
    return f"{image.facts.get('machine')}-manylinux_2_{minor}"
