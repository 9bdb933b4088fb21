"""The check before the first step: what each rank finds on its node, and whether they all find the same."""

import os
import socket
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import INSIDE, Environment, Installed
from workbench.adapters.envs.verify import find_damage
from workbench.adapters.host.gpu import Gpu
from workbench.base.errors import NotReady
from workbench.base.process import Container, Step, capture, describe_exit
from workbench.base.storage import digest
from workbench.base.text import counted, one_line
from workbench.engine.planning.machine import Machine
from workbench.engine.records.ranks import Rank
from workbench.features.nodes.messages import Survey

SCRIPTS = Path(__file__).with_name("inside")
_PROBE_SECONDS = 600
_PROBE_MARK = "workbench-devices: "
_SAME_PATHS = "Every node must see the workbench's folders, the Python and the command's folder at the same paths."
_AVOID_IT = "Mend that node, or avoid it with --slurm-test=--exclude=NODE."


class _Probed(msgspec.Struct):
    devices: list[str]
    problem: str | None


def gpus_of_node(machine: Machine) -> list[Gpu]:
    if problem := machine.detection.problem:
        raise NotReady(problem.message, f"{problem.fix}\nA job gets GPUs with --slurm-test=--gpus-per-node=8.".strip())
    return machine.gpus


def fetch_image(machine: Machine, container: Container) -> None:
    """See to it that this node has the very image that the run was planned in."""
    engine, name = machine.engine, machine.recipe.container
    # The container mounts this folder, which is on each node's own disk.
    machine.home.build.mkdir(parents=True, exist_ok=True)
    if engine.image_id(container.image):
        return
    pulled = capture([*engine.argv, "pull", "--quiet", name])
    if pulled.returncode:
        raise NotReady(f"The image {name} could not be pulled: {_last_words(pulled.stderr)}", "Load it on every node.")
    if not engine.image_id(container.image):
        raise NotReady(f"{name} is another image here than on the first node.", "Name it by its digest.")


def installed_wheels(environment: Environment) -> dict[str, str]:
    """Return JAX's packages as this node sees them. Raise if they are not the wheels that the run installed."""
    if not os.path.lexists(environment.spec.python):
        raise NotReady(f"There is no {environment.spec.python}.", _SAME_PATHS)
    if damage := find_damage(environment, quickly=True):
        raise NotReady(f"It does not see this run's wheels. {damage[0]}.", _SAME_PATHS)
    ours = {name: package for name, package in environment.packages().items() if _is_of_jax(name)}
    return {name: f"{package.version} ({_digest_of_files(package)[:8]})" for name, package in ours.items()}


def _is_of_jax(name: str) -> bool:
    return name in ("jax", "jaxlib") or name.endswith(("-plugin", "-pjrt"))


def _digest_of_files(package: Installed) -> str:
    """Two builds share a version, but not the checksums in their RECORD. The sizes show a file that was copied over."""
    record = package.info / "RECORD"
    lines = record.read_text(errors="replace").splitlines() if record.exists() else []
    files = []
    for line in sorted(lines):
        path = package.site_packages / line.partition(",")[0]
        if path.suffix in (".py", ".so"):
            files.append((line, path.stat().st_size if path.exists() else None))
    return digest(files)


def devices_of_rank(step: Step, python: str, backend: str) -> list[str]:
    """Start JAX as the command will, but by itself, and return the kind of each device that it finds."""
    if not os.path.isdir(step.cwd):
        raise NotReady(f"There is no folder {step.cwd}.", _SAME_PATHS)
    argv = [python, str(SCRIPTS / "devices.py"), str(INSIDE), backend]
    variables = step.env | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    probe = msgspec.structs.replace(step, argv=argv, env=variables, under_debugger=False)
    done = capture(probe.command(), cwd=Path(step.cwd), env=probe.environment(), timeout=_PROBE_SECONDS)
    _, mark, answer = done.stdout.decode(errors="replace").rpartition(_PROBE_MARK)
    if not mark:
        ending = describe_exit(probe.exit_code(done.returncode))
        raise NotReady(f"Listing JAX's devices ended with {ending}: {_last_words(done.stderr)}", _SAME_PATHS)
    probed = msgspec.json.decode(answer.partition("\n")[0], type=_Probed)
    if probed.problem:
        raise NotReady(f"{probed.problem}.", _AVOID_IT)
    return probed.devices


def check_device_count(devices: Sequence[str], share: range) -> None:
    if len(devices) != len(share):
        raise NotReady(f"JAX finds {counted(len(devices), 'device')} where the rank has {len(share)}.", _AVOID_IT)


def free_port(wanted: int) -> int:
    """Return `wanted`, or any free port if that is 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", wanted))
        except (OSError, OverflowError) as error:
            # gRPC would share the port, and mix this run's ranks with another's.
            raise NotReady(f"Rank 0 can't listen at port {wanted}: {error}.", "End the program that has it.") from None
        return int(probe.getsockname()[1])


def _last_words(output: bytes) -> str:
    return one_line(output.decode(errors="replace"))[-300:]


def check_agreement(ranks: Sequence[Rank], surveys: Mapping[int, Survey]) -> None:
    """Raise unless all ranks have the same wheels and the same devices."""
    for name in sorted({name for survey in surveys.values() for name in survey.wheels}):
        seen = [f"{name} {surveys[rank.rank].wheels.get(name, 'not at all')}" for rank in ranks]
        _check_alike(ranks, seen, "Install the same wheels on every node, or use a Python that they share.")
    _check_alike(ranks, [describe_devices(surveys[rank.rank].devices) for rank in ranks], _AVOID_IT)


def _check_alike(ranks: Sequence[Rank], seen: list[str], fix: str) -> None:
    """Name the first rank that differs from most."""
    usual = Counter(seen).most_common(1)[0][0]
    example = ranks[seen.index(usual)]
    for rank, found in zip(ranks, seen, strict=True):
        if found != usual:
            message = f"{rank.title} sees {found}, but rank {example.rank} on {example.node} sees {usual}."
            raise NotReady(message, fix)


def describe_devices(devices: Sequence[str]) -> str:
    return ", ".join(f"{count}× {kind}" for kind, count in sorted(Counter(devices).items()))
