"""Runs that are measured: keeping one process's luck from the next, and reading a number from what a run printed."""

import math
import re

from workbench.adapters.logs.logfile import LogFile
from workbench.base.process import RUN_FOLDER
from workbench.base.text import plain
from workbench.base.vocabulary import Backend
from workbench.engine.features import runs_command
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record

# As a metric, the median time of the training steps that a run printed.
STEP_TIME = "step-time"
# How many bytes at the end of a log are searched for a metric.
OUTPUT_FOR_A_METRIC = 8_000_000
_WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
# In a run's folder.
OWN_CACHES = "caches"
# JAX's tests use no cache unless they test it.
_NO_JAX_CACHE = {"JAX_ENABLE_COMPILATION_CACHE": "false", "M_JAX_CACHE_DIR": ""}
# These libraries keep the kernels that they have tuned and compiled in the user's home.
_OWN_ROCM_CACHES = {
    "MIOPEN_USER_DB_PATH": f"{RUN_FOLDER}/{OWN_CACHES}/miopen",
    "MIOPEN_CUSTOM_CACHE_DIR": f"{RUN_FOLDER}/{OWN_CACHES}/miopen",
    "TRITON_CACHE_DIR": f"{RUN_FOLDER}/{OWN_CACHES}/triton",
    "AMD_COMGR_CACHE_DIR": f"{RUN_FOLDER}/{OWN_CACHES}/comgr",
}


def cache_variables(recipe: Recipe) -> dict[str, str]:
    """Return the variables that make a run compile and tune everything for itself."""
    variables: dict[str, str] = {}
    if runs_command(recipe):
        variables |= _NO_JAX_CACHE
    if recipe.backend == Backend.ROCM:
        variables |= _OWN_ROCM_CACHES
    return variables


def without_shared_caches(recipe: Recipe) -> Recipe:
    """Return the recipe with those variables, unless it sets them itself.

    One lucky autotuning, kept in a cache, would otherwise read as a difference that every repeat confirms.
    """
    variables = cache_variables(recipe) | recipe.variables()
    return recipe.replace(set_env=[f"{name}={value}" for name, value in variables.items()])


def last_capture(output: str, pattern: str) -> str | None:
    """Return the pattern's last match, or its first group if it has one."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    if not matches:
        return None
    last = matches[-1]
    return (last[1] if last.re.groups else last[0]) or ""


def last_number(output: str, pattern: str) -> float | None:
    """Return the finite number that the pattern captures last. It may be written as in "12,345.6,"."""
    text = (last_capture(output, pattern) or "").strip().rstrip(",;")
    if _WITH_THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def last_output(folder: RunFolder, record: Record, most_bytes: int = OUTPUT_FOR_A_METRIC) -> str:
    """Return the end of what the run's last stage printed, or of what the rank that failed first did."""
    failed_rank = record.command.failed_rank if record.command else None
    # The other ranks' errors only follow from that one's, and differ from run to run.
    stage = record.current_stage if failed_rank is None else None
    log = LogFile(folder.log if failed_rank is None else folder.rank_log(failed_rank))
    try:
        start = max(stage.log_offset if stage else 0, log.size - most_bytes)
        text = plain(b"".join(data for _, data in log.chunks(start)).decode(errors="replace"))
    finally:
        log.close()
    if record.error:
        # The worker ends the log with its own account of the failure.
        text = text.rpartition("ERROR: " + plain(record.error.message))[0] or text
    if record.ranks and failed_rank is None:
        text = re.sub(r"(?m)^ *\d+: ", "", text)
    # The log repeats the command, which may well hold the words that are looked for.
    return re.sub(r"(?m)^\$ .*", "", text, count=1)
