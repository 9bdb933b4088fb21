"""Writing what start.sh reads, and reading what it notes."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from workbench.adapters.host import masks
from workbench.adapters.host.gpu import Gpu
from workbench.base.process import Step
from workbench.base.storage import write_atomically
from workbench.base.vocabulary import StageName
from workbench.features.xla_tests.model import Chosen, XlaTestJob
from workbench.features.xla_tests.workspace.stages import Starts

SCRIPT = Path(__file__).with_name("start.sh")
# Stands for a test's own name in a variable, so that each has its own folder of dumps.
OWN_NAME = "{test}"
# Bazel's variables for files and folders that last for one start, and the shell's own.
_OF_ONE_START = re.compile(
    r"XML_OUTPUT_FILE|G?TEST_\w*(FILE|_OUTPUTS\w*|TMP_?DIR|SHARD\w*)|HOME|PWD|OLDPWD|SHLVL|_|BASH_FUNC.*"
)


def write_wrapper(starts: Starts, job: XlaTestJob, gpus: Sequence[Gpu]) -> None:
    """`job` has the run's folder filled in."""
    devices = [gpu.device for gpu in gpus]
    every = masks.mask_for(devices)
    lines = [
        _assign(condition=job.condition, devices=" ".join(devices)),
        _assign(all_devices=every[masks.ROCR], all_positions=every[masks.HIP]),
        "case $label in",
        *(f"  {shlex.quote(chosen.test.label)}) {_settings_of(chosen, gpus)} ;;" for chosen in job.tests),
        # A pattern may bring in tests of macros that are unknown here.
        f"  *_amdgpu_any) {_assign(gpus='one' if gpus else '')} ;;",
        "esac",
        "own_name=${label##*[:/]}",
        *(_export(name, value) for name, value in job.process.env.items()),
        f'start() {{ exec {shlex.join(job.process.argv)} "$@"; }}',
    ]
    write_atomically(starts.wrapper.with_name("settings.sh"), os.fsencode("\n".join(lines) + "\n"))
    write_atomically(starts.wrapper, SCRIPT.read_bytes())
    starts.wrapper.chmod(0o700)


def _assign(**values: str) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


def _settings_of(chosen: Chosen, gpus: Sequence[Gpu]) -> str:
    test = chosen.test
    wanted = "all" if test.needs_all_gpus else "one"
    is_gtest = "yes" if test.is_gtest else ""
    return _assign(is_gtest=is_gtest, cases=":".join(chosen.cases), gpus=wanted if test.needs_gpu and gpus else "")


def _export(name: str, value: str) -> str:
    quoted = '"$own_name"'.join(map(shlex.quote, value.split(OWN_NAME)))
    # A rule may have flags of its own.
    before = '"${XLA_FLAGS:+$XLA_FLAGS }"' if name == "XLA_FLAGS" else ""
    return f"export {name}={before}{quoted}"


def as_bazel_started(starts: Starts, label: str) -> Step | None:
    """Return the test's program with its rule's arguments and variables, if Bazel has started this build of it."""
    notes = starts.folder / label.removeprefix("//")
    try:
        cwd, *argv = os.fsdecode(Path(f"{notes}.argv").read_bytes()).split("\0")[:-1]
        entries = os.fsdecode(Path(f"{notes}.env").read_bytes()).split("\0")[:-1]
    except (OSError, ValueError):
        return None
    if not argv or not Path(cwd, argv[0]).exists():
        return None
    pairs = [entry.partition("=") for entry in entries]
    variables = {name: value for name, _, value in pairs if not _OF_ONE_START.fullmatch(name)}
    return Step(StageName.TEST, cwd, argv, variables, isolated=True)


def by_hand(started: Step, job: XlaTestJob, test_id: str, gpus: Sequence[Gpu]) -> Step:
    """Return the step that runs one test or case with the run's variables, and needs nothing of ours."""
    label, _, case = test_id.partition("::")
    own_name = re.split("[:/]", label)[-1]
    variables = started.env | {name: value.replace(OWN_NAME, own_name) for name, value in job.process.env.items()}
    if "XLA_FLAGS" in started.env and "XLA_FLAGS" in job.process.env:
        variables["XLA_FLAGS"] = f"{started.env['XLA_FLAGS']} {variables['XLA_FLAGS']}"
    test = next((chosen.test for chosen in job.tests if chosen.test.label == label), None)
    if test and test.needs_gpu and gpus:
        devices = ",".join(gpu.device for gpu in (gpus if test.needs_all_gpus else gpus[:1]))
        variables |= {masks.HIP: devices, masks.CUDA: devices}
    argv = [*started.argv, f"--gtest_filter={case}"] if case else started.argv
    return msgspec.structs.replace(started, argv=argv, env=variables, container=job.process.container)
