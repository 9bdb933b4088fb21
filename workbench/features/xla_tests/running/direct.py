"""Starting a test that is built, as Bazel did and without Bazel."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from workbench.base.text import plain
from workbench.engine.runs.context import RunContext
from workbench.features.xla_tests.model import XlaTestJob
from workbench.features.xla_tests.running.cases import Ending, Report, read_report
from workbench.features.xla_tests.running.wrapper import as_bazel_started
from workbench.features.xla_tests.workspace.stages import Starts


def run_without_bazel(
    context: RunContext, job: XlaTestJob, label: str, *, is_gtest: bool, only: str = "", done: Sequence[str] = ()
) -> Report | None:
    """Run the test's chosen cases less those that are `done`, or `only` one. Return None if it is not built."""
    starts = Starts(context.plan)
    started = as_bazel_started(starts, label)
    if started is None:
        return None
    # A container sees the build folder, and not the system's temporary one.
    with tempfile.TemporaryDirectory(dir=starts.folder, ignore_cleanup_errors=True) as scratch:
        xml = Path(scratch, "test.xml")
        variables = {
            "WORKBENCH_WITHOUT_BAZEL": "1",
            "WORKBENCH_CASES": only,
            "XML_OUTPUT_FILE": str(xml),
            "GTEST_COLOR": "no",
            "TEST_TMPDIR": scratch,
            "TEST_UNDECLARED_OUTPUTS_DIR": scratch,
        }
        if done:
            Path(scratch, "done").write_text("\n".join(done) + "\n")
            variables["WORKBENCH_DONE"] = f"{scratch}/done"
        step = msgspec.structs.replace(
            started,
            argv=[str(starts.wrapper), *started.argv],
            env=started.env | variables,
            container=job.process.container,
            under_debugger=job.process.under_debugger,
        )
        log_start, began = context.console.written, time.monotonic()
        exit_code = context.console.run(step, job.timeout, shown=f"{label} {only}".strip())
        with context.folder.log.open("rb") as log:
            log.seek(log_start)
            _command, _, output = plain(log.read().decode(errors="replace")).partition("\n")
        ending = Ending(exit_code, output, xml, round(time.monotonic() - began, 3))
        return read_report(label, ending, is_gtest=is_gtest)
