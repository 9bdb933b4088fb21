"""Imports JAX once, and then does each job in a fork of itself, since XLA may abort and reads its flags only once.

Each line of input is a JSON list of jobs, which are done side by side. The answer is a line with their exit codes.
All else that a job has to say is in its folder: `phase`, `output` and `result.json`.
"""

from __future__ import annotations

import gc
import json
import os
import resource
import signal
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import replay
import replay_values as values
import stablehlo_edits
from replay import Case

Result = dict[str, Any]


def announce(job: Case, phase: str) -> None:
    """Note the phase, and start its time limit. The alarm's signal ends the process even inside C++."""
    Path(job["folder"], "phase").write_text(phase)
    signal.alarm(job["run_limit"] if phase == "run" else job["compile_limit"])


def describe(job: Case) -> Result:
    return {"text": replay.plain_hlo(job)}


def parse(job: Case) -> Result:
    with replay.make_ir_context():
        replay.main_function(replay.ir.Module.parse(replay.text_of(job)))
    return {}


def edit(job: Case) -> Result:
    return {"text": stablehlo_edits.edited(replay.text_of(job), job["edit"], job["position"])}


def compile_only(job: Case) -> Result:
    from replay_offline import compile_offline

    return dict(compile_offline(job, lambda phase: announce(job, phase)))


def median_warm_time(job: Case, program: replay.Compiled) -> float:
    announce(job, "prepare")
    inputs = values.make_inputs(program.inputs, job)
    announce(job, "run")
    times = []
    for seconds in program.warm_times(inputs, job["timed_runs"]):
        times.append(seconds)
        # The time limit is for one run.
        signal.alarm(job["run_limit"])
    return float(statistics.median(times))


def execute(job: Case) -> Result:
    """Run the module. A reference also holds the outputs in the file `against` to its own."""
    kind = replay.Interpreted if job["platform"] == "interpreter" else replay.Compiled
    program = kind(job, lambda phase: announce(job, phase))

    def run(nudge: float) -> tuple[list[Any], float]:
        announce(job, "prepare")
        inputs = values.make_inputs(program.inputs, job, nudge)
        announce(job, "run")
        began = time.perf_counter()
        return program.run(inputs), time.perf_counter() - began

    outputs, seconds = run(0)
    if job.get("timed_runs") and isinstance(program, replay.Compiled):
        seconds = median_warm_time(job, program)
    announce(job, "read")
    values.save_outputs(f"{job['folder']}/outputs.npz", outputs)
    result = {"compile_seconds": program.seconds, "run_seconds": seconds, "has_nan": values.holds_nan(outputs)}
    if job.get("reads_first"):
        result["first"] = outputs[0].tolist()
        result["has_nan"] = values.holds_nan(outputs[1:])
    if job.get("against"):
        got = values.load_outputs(job["against"])
        if values.first_difference(got, outputs, job["tolerance"]):
            nudged = [run(job["nudge"])[0], run(-job["nudge"])[0]]
            result["difference"] = values.first_difference(got, outputs, job["tolerance"], nudged)
    return result


JOBS = {"describe": describe, "parse": parse, "edit": edit, "compile": compile_only, "execute": execute}


def do_in_fork(job: Case) -> int:
    if child := os.fork():
        return child
    try:
        output = os.open(f"{job['folder']}/output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.environ.update(job["variables"])
        announce(job, "prepare")
        try:
            result = JOBS[job["job"]](job)
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"}
        Path(job["folder"], "result.json").write_text(json.dumps(result))
    finally:
        os._exit(0)


def warm_up() -> None:
    """Load all that can be loaded without starting a backend, which would not survive a fork."""
    # A core file for each crash would fill the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with replay.make_ir_context():
        values.np.random.default_rng(0)
    if os.environ.get("WORKBENCH_GPU_SPECS"):
        import replay_offline

        replay_offline.workbench_offline.topology_factory()
    gc.freeze()


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warm_up()
    for line in sys.stdin:
        children = [do_in_fork(job) for job in json.loads(line)]
        codes = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
        print("exit codes:", json.dumps(codes), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
