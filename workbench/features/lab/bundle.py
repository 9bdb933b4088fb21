"""The folder that a triage ends with: a report for XLA's tracker, and a script that shows the fault by itself."""

import json
import platform
import re
import shutil
from pathlib import Path

from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER
from workbench.adapters.offline.empty_libraries import plugin_libraries
from workbench.adapters.offline.needed_exports import needed_exports
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.reports.blocks import Code, Fact, Facts, Heading, Line, Report, Title
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.text import counted
from workbench.base.vocabulary import Origin
from workbench.engine.records.module_result import ModuleVerdict
from workbench.features.lab.outcomes import Outcome
from workbench.features.lab.planning import INSIDE
from workbench.features.lab.privacy import what_remains
from workbench.features.lab.programs import Program
from workbench.features.lab.report import blame_blocks, release_blocks
from workbench.features.lab.session import Session

_TRIES = 5
_CASE_KEYS = (
    "platform", "inputs", "seed", "variables", "tolerance", "replicas", "partitions", "is_partitioned", "target",
    "topology",
)  # fmt: skip
_TITLES = {
    ModuleVerdict.CRASH: "Crash",
    ModuleVerdict.ERROR: "Error",
    ModuleVerdict.MISMATCH: "Wrong result",
    ModuleVerdict.NAN: "NaN",
    ModuleVerdict.HANG: "Hang",
}


def write_bundle(session: Session, program: Program, flags: list[str]) -> Path:
    """Write the folder, and return the path of its report."""
    outcome = _show_again(session, program, flags)
    folder = session.folder / "report"
    folder.mkdir(exist_ok=True)
    job = session.trials.job("execute", program, flags)
    case = {key: job[key] for key in _CASE_KEYS if key in job} | {"module": f"module{program.suffix}"}
    files = {name: INSIDE / name for name in ("reproduce.py", "replay.py", "replay_values.py")}
    files[case["module"]] = Path(job["module"])
    if outcome.verdict == ModuleVerdict.MISMATCH and outcome.expected:
        case["expected"] = "expected.npz"
        files["expected.npz"] = outcome.expected
    if session.recipe.is_offline:
        case |= {"gpu": "gpu.txtpb", "empty_libraries": "empty_libraries.json"}
        files |= {"gpu.txtpb": Path(job["gpu"]), "replay_offline.py": INSIDE / "replay_offline.py"}
        files["workbench_offline.py"] = OFFLINE_FOLDER / "workbench_offline.py"
        exports = needed_exports(plugin_libraries(session.context.environment))
        (folder / "empty_libraries.json").write_text(json.dumps(exports))
    for name, original in files.items():
        shutil.copyfile(original, folder / name)
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")
    (folder / "requirements.txt").write_text("".join(f"{package}\n" for package in _packages(session)))
    path = folder / "report.md"
    path.write_text(render_markdown(_report(session, program, flags, outcome), redact_for_sharing))
    return path


def _show_again(session: Session, program: Program, flags: list[str]) -> Outcome:
    """The report says only what this very module does with these very flags."""
    for _ in range(_TRIES):
        if (outcome := session.trials.replay(program, flags)).is_same_fault(session.outcome):
            return outcome
    message = f"The smallest module showed the fault once, and not in {_TRIES} more replays."
    raise WorkbenchError(message, "The fault comes and goes, so report the whole module.", kind=FailureKind.TEST)


def _report(session: Session, program: Program, flags: list[str], outcome: Outcome) -> Report:
    findings = session.findings
    assert findings.shrunk and findings.blame
    where = f" in {findings.blame.guilty}" if findings.blame.guilty else ""
    report: Report = [
        Title(f"{_TITLES[outcome.verdict]}{where}, on {_backend(session)}"),
        Facts([Fact("Expected", _expected(session, outcome)), Fact("Got", outcome.detail), *_build(session, flags)]),
    ]
    if session.recipe.is_offline:
        report.append(Line(f"It was only compiled, and nothing ran on a GPU. {MAY_BE_OFFLINE_ONLY}"))
    cut_down = f", cut down from {findings.shrunk.before:,}" if findings.shrunk.before > program.size else ""
    python = session.context.plan.env.base.version
    steps = f"python{python} -m venv venv\nvenv/bin/pip install -r requirements.txt\nvenv/bin/python reproduce.py"
    return [
        *report,
        Heading("The smallest module"),
        Line(f"{counted(program.size, 'instruction')}{cut_down}."),
        Code(program.text, "mlir" if program.is_stablehlo else "hlo"),
        *blame_blocks(findings.blame),
        *release_blocks(findings),
        Heading("To reproduce it"),
        Line("In the folder that holds this report:"),
        Code(steps, "sh"),
        *_own_wheels(session),
        Heading("What this report holds of the original program"),
        Line("Its inputs are random numbers. Paths, scopes and names are taken out, unless they are listed here."),
        *(Line(remaining, indent=1) for remaining in _remains(session, program, flags)),
    ]


def _remains(session: Session, program: Program, flags: list[str]) -> list[str]:
    names = [] if session.is_anonymous else ["the names of its instructions, which come from the program's code"]
    return [*what_remains(program, flags), *names]


def _packages(session: Session) -> list[str]:
    """Return the packages of JAX that the backend loads, each with its version."""
    names = "jax|jaxlib|jax-rocm.*" if session.recipe.loads_rocm_plugin else "jax|jaxlib"
    packages = sorted(session.context.environment.packages().items())
    return [f"{name}=={package.version}" for name, package in packages if re.fullmatch(names, name)]


def _backend(session: Session) -> str:
    plan = session.context.plan
    if session.recipe.is_offline:
        return f"ROCm for {session.trials.target}, compiled offline"
    return f"ROCm with {', '.join(plan.targets)}" if plan.gpus else f"the CPU ({platform.machine()})"


def _expected(session: Session, outcome: Outcome) -> str:
    if outcome.verdict == ModuleVerdict.MISMATCH:
        return f"the result of the reference, {outcome.reference}"
    if outcome.verdict == ModuleVerdict.NAN:
        return "no NaN" + (f", though the reference, {outcome.reference}, has it too" if outcome.reference else "")
    return "that it compiles" if outcome.phase == "compile" else "that it runs"


def _build(session: Session, flags: list[str]) -> list[Fact]:
    record = session.context.record
    facts = [Fact("Wheels", ", ".join(_packages(session)).replace("==", " "))]
    for name, source in record.sources.items():
        if source:
            facts.append(Fact(name, source.commit + (", with edits" if source.edited else "")))
    if record.rocm and record.executed:
        facts.append(Fact("ROCm", record.rocm))
    return [*facts, Fact("XLA_FLAGS", " ".join(flags) or "none")]


def _own_wheels(session: Session) -> Report:
    built = [wheel.name.package for wheel in session.context.record.wheels if wheel.origin != Origin.PREBUILT]
    if not built:
        return []
    return [
        Line(f"These were built from the commits above, so install such a build in their place: {', '.join(built)}.")
    ]
