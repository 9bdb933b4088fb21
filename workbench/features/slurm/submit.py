"""Handing a run to Slurm: one job that builds, and one that waits for it and tests."""

import os
import re
import shlex
import shutil
from pathlib import Path

from workbench.base.checks import Check, error, ok
from workbench.base.detached import OUTPUT, worker_command
from workbench.base.errors import NotReady
from workbench.base.json_values import encode
from workbench.base.process import capture
from workbench.base.settings import Home
from workbench.base.storage import save
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.srun import task_layout
from workbench.features.slurm.jobs import JobPart, SlurmJob, Submission, cancel_jobs
from workbench.features.wheels.options import WheelOptions

# The stored plan has no secrets, so the recipe travels in the job's environment.
RECIPE_VARIABLE = "WORKBENCH_JOB_RECIPE"
# With any of these, the user has said how much of each node the ranks get.
_SHARING_A_NODE = ("--cpus-per-", "-c", "--exclusive", "--oversubscribe", "-s")


def parts_of(recipe: Recipe, until: StageName) -> list[JobPart]:
    """Return the jobs that the run needs."""
    if until not in (StageName.SMOKE, StageName.TEST):
        return [JobPart.BUILD]
    return [JobPart.TEST] if recipe[WheelOptions].build == ["none"] else [JobPart.BUILD, JobPart.TEST]


def _options(home: Home, recipe: Recipe, part: JobPart, targets: list[str]) -> list[str]:
    options = [*getattr(home.settings, f"slurm_{part}"), *recipe.value(f"slurm_{part}")]
    options = [option.replace("{gfx}", targets[0] if targets else "") for option in options]
    if part == JobPart.TEST and recipe[NodeOptions].is_distributed:
        options += _options_for_ranks(recipe[NodeOptions], options)
    return options


def _options_for_ranks(ranks: NodeOptions, users_own: list[str]) -> list[str]:
    # The job outlives a node, so that the run can say which it has lost.
    options = [*task_layout(ranks), "--no-kill"]
    if not any(option.startswith(_SHARING_A_NODE) for option in users_own):
        # Otherwise Slurm would give a rank one core.
        options.append("--exclusive")
    return options


def check_submission(home: Home, recipe: Recipe, until: StageName, targets: list[str]) -> list[Check]:
    if not shutil.which("sbatch"):
        flag = "--nodes" if recipe[NodeOptions].is_distributed else "--slurm"
        return [error("slurm", "There is no sbatch on this machine.", f"Submit from a login node, or leave {flag} out")]
    checks = []
    for part in parts_of(recipe, until):
        options = _options(home, recipe, part, targets)
        done = capture(["sbatch", "--test-only", *options, "--wrap=true"], timeout=60)
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        if done.returncode:
            has_ranks = part == JobPart.TEST and recipe[NodeOptions].is_distributed
            flags = "--nodes or --slurm-test" if has_ranks else f"--slurm-{part}"
            fix = f"Correct {flags}; sinfo lists the partitions"
            checks.append(error("slurm", f"Slurm refuses the {part} job: {said}", fix))
        else:
            checks.append(ok("slurm", f"The {part} job: sbatch {shlex.join(options)}"))
    return checks


def submit(home: Home, folder: Path, recipe: Recipe, until: StageName, targets: list[str]) -> None:
    variables = os.environ | home.variables() | {RECIPE_VARIABLE: encode(recipe).decode()}
    jobs: list[SlurmJob] = []
    try:
        for part in parts_of(recipe, until):
            program = shlex.join(worker_command("workbench.features.slurm.on_node:run_job", folder.name, part))
            # A job that Slurm started again would find a record that says it is half done.
            ours = ["--parsable", "--export=ALL", "--no-requeue", "--chdir=/", "--open-mode=append"]
            ours += [f"--output={str(folder / OUTPUT).replace('%', '%%')}", f"--wrap=exec {program}"]
            if jobs:
                ours += [f"--dependency=afterok:{jobs[0].id}", "--kill-on-invalid-dep=yes"]
            name = f"--job-name=workbench-{folder.name}-{part}"
            done = capture(["sbatch", name, *_options(home, recipe, part, targets), *ours], env=variables, timeout=120)
            if not (number := re.match(rb"\d+", done.stdout)):
                raise NotReady(f"sbatch failed: {done.stderr.decode(errors='replace').strip()[-300:]}", "Try again.")
            jobs.append(SlurmJob(number[0].decode(), part))
            save(folder / "slurm.json", Submission(jobs=jobs))
    except BaseException:
        cancel_jobs(jobs, only_waiting=False)
        raise
