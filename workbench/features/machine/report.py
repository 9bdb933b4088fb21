"""The machine's GPUs and ROCm, and a self-test, as reports."""

import platform
from collections.abc import Sequence
from importlib import metadata

from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.load import Load
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.usage_words import PARTITION_NOTE, usage_words
from workbench.base.reports.blocks import Gap, Line, Report, Table, Title, Tone, marked
from workbench.base.text import MARKS, counted, duration, memory_size, size
from workbench.base.vocabulary import Level
from workbench.features.machine.model import Hardware, SelfTestResult


def hardware_report(hardware: Hardware, load: Load | None = None) -> Report:
    gpus = hardware.detection.gpus
    report: Report = []
    if gpus:
        report += [Table(("GPU", "TARGET", "CUS", "MEMORY", "NAME"), [_gpu_row(gpu) for gpu in gpus]), Gap()]
    if load:
        report += _load_blocks(load)
    return report + setup_report(hardware)


def setup_report(hardware: Hardware) -> Report:
    """Return the targets, the ROCm, and whatever stands between this process and the GPUs."""
    detection = hardware.detection
    report: Report = []
    if detection.gpus:
        report.append(Line(f"Targets: {', '.join(detection.targets)}"))
    if hardware.is_this_machine:
        report.append(Line(f"ROCm: {_describe_rocm(hardware.rocm)}"))
    report += [Line(f"also {_describe_rocm(rocm)}", Tone.MUTED, indent=1) for rocm in hardware.other_rocms]
    report += [marked(note, Level.WARNING) for note in detection.notes]
    if problem := detection.problem:
        report.append(marked(problem.message, Level.ERROR))
        report.append(Line(f"fix: {problem.fix}", Tone.ACCENT, indent=2))
    return report


def _gpu_row(gpu: Gpu) -> list[object]:
    memory = memory_size(gpu.memory) if gpu.memory else ""
    name = f"{gpu.name} (integrated)" if gpu.integrated else gpu.name
    return [gpu.index, gpu.target, gpu.compute_units or "", memory, name]


def _load_blocks(load: Load) -> Report:
    report: Report = []
    if load.gpus:
        rows = [[gpu.index, *usage_words(usage)] for gpu, usage in load.gpus]
        report += [Table(("GPU", "LOAD", "MEMORY IN USE", "POWER", "TEMP", "USED BY"), rows), Gap()]
    if any(usage.is_partition for _gpu, usage in load.gpus):
        report.append(Line(PARTITION_NOTE, Tone.MUTED))
    host = load.host
    memory = f"{memory_size(host.memory_used)} of {memory_size(host.memory_total)}"
    cpu = f"{host.cpu_percent:.0f}% of {counted(host.cores, 'core')}"
    return [*report, Line(f"CPU: {cpu}. RAM: {memory}. Disk: {size(host.disk_free)} free.")]


def _describe_rocm(rocm: Rocm | None) -> str:
    if rocm is None:
        return "none found"
    return f"{rocm.version or 'of unknown version'} at {rocm.path}"


def selftest_report(results: Sequence[SelfTestResult], details: Report) -> Report:
    rows = []
    for result in results:
        took = duration(result.seconds) if result.seconds else ""
        rows.append([result.title, f"{MARKS[result.outcome]} {result.describe()}", took])
    return [
        Title(f"Self-test of workbench {metadata.version('jax-rocm-workbench')}"),
        Line(f"{platform.platform()}, Python {platform.python_version()}"),
        Table(("Trial", "Result", "Time"), rows),
        *details,
    ]
