"""Leading from a failed run to its cause: the user's own file, and a report to send."""

import os
import platform
import re
import shlex
from importlib import metadata
from pathlib import Path

from workbench.adapters.logs.diagnosis import Location, location_in
from workbench.adapters.logs.logfile import LogFile
from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.base.redaction import HIDDEN, without_secrets
from workbench.base.reports.markdown import fenced
from workbench.base.text import duration, plain
from workbench.engine.recipe.writing import as_toml
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.summary import offline_note, shown_variables

# A report goes to strangers, so it also hides what only looks like a secret.
_SECRET_NAME = r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|API_?KEY|ACCESS_?KEY|_KEY\b|AUTHORIZATION)\w{0,60}"
_ASSIGNED_SECRET = re.compile(rf"""(?i)({_SECRET_NAME}["']?\s*[=:]\s*["']?(?:Bearer[ :%20]*|Basic )?)[^\s"']+""")


def first_error_in_source(record: Record) -> Location | None:
    """Where the first compile error is in the user's own checkout."""
    for finding in record.findings:
        if finding.id == "compile-error" and (found := location_in(finding.text)):
            path = re.sub(r"^(.*/execroot/[^/]+/|/proc/self/cwd/|\./)", "", found.path)
            outside = re.match(r"(?:.*/)?external/(xla|jax)[~+]?/(.*)", path)
            names = [outside[1]] if outside else ["jax", "plugin_repo"]
            inner = outside[2] if outside else path
            roots = [Path(source.path) for name in names if (source := record.sources.get(name)) and source.path]
            for root in roots:
                for candidate in (root / inner, root / "jax_rocm_plugin" / inner):
                    if candidate.is_file():
                        return found._replace(path=str(candidate))
    return None


def editor_command(location: Location) -> list[str]:
    editor = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi") or ["vi"]
    place = f"{location.path}:{location.line}:{location.column}"
    name = Path(editor[0]).name
    if name in ("code", "code-insiders", "codium", "cursor"):
        return [*editor, "--goto", place]
    return [*editor, place] if name in ("hx", "subl", "zed") else [*editor, f"+{location.line}", location.path]


def redact_for_sharing(text: str) -> str:
    text = _ASSIGNED_SECRET.sub(rf"\1{HIDDEN}", without_secrets(text))
    return text.replace(f"{Path.home()}/", "~/")


def bug_report(record: Record, folder: RunFolder) -> str:
    facts = {
        "Result": f"{record.status}, {record.outcome()}",
        **{
            name: f"{source.repo} at {source.commit}" + (" with edits" if source.edited else "")
            for name, source in record.sources.items()
            if source
        },
        "Backend": record.recipe.backend if record.executed else f"offline: compiled only, and {NOTHING_RAN}",
        **{f"Compiled for {program.target}": program.summary() for program in record.compiled or ()},
        "Targets": ", ".join(record.targets) or "none",
        "ROCm": record.rocm or "none",
        "System": platform.platform(),
        "Workbench": metadata.version("jax-rocm-workbench"),
        "Stages": ", ".join(f"{stage.name} {stage.status} ({duration(stage.seconds)})" for stage in record.stages),
        **{
            f"{wheel.kind} wheel": f"{Path(wheel.file).name} ({wheel.origin}, sha256 {wheel.sha256[:12]})"
            for wheel in record.wheels
        },
    }
    title = f"# Run {record.id} {record.status}" + ("" if record.executed else " offline")
    parts = [title, record.error.message if record.error else "", offline_note(record)]
    parts += [f"- **{finding.id}**: {finding.cause} {finding.fix}".rstrip() for finding in record.findings[:5]]
    parts += ["## Versions", "| | |\n|---|---|\n" + "\n".join(f"| {name} | {value} |" for name, value in facts.items())]
    parts += ["## Recipe", fenced(as_toml(record.recipe), "toml"), "## Log excerpt", fenced(_excerpt(record, folder))]
    if variables := shown_variables(record):
        parts += ["## Inherited variables", fenced("\n".join(f"{name}={value}" for name, value in variables.items()))]
    if folder.packages.exists():
        parts += ["## Packages", fenced(folder.packages.read_text())]
    return redact_for_sharing("\n\n".join(filter(None, parts)) + "\n")


def _excerpt(record: Record, folder: RunFolder) -> str:
    log = LogFile(folder.log)
    try:
        log.count_lines()
        line = next((finding.line for finding in record.findings if finding.line), None)
        start = log.move(log.offset_of(line), -10) if line else log.move(log.size, -40)
        return "\n".join(plain(line.text)[:600] for line in log.lines_from(start, 40))
    finally:
        log.close()
