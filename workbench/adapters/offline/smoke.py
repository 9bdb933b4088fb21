"""Reading what the offline smoke test did."""

import re
from pathlib import Path

import msgspec

from workbench.adapters.envs.smoke import smoke_failure
from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY, Figures
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER
from workbench.base.errors import NotReady, WorkbenchError
from workbench.base.storage import Stored

OFFLINE_SCRIPT = OFFLINE_FOLDER / "workbench_offline_smoke.py"
FIGURES_FILE = "compiled.json"
# The script's exit code for a JAX that lacks the private names.
_EXIT_UNSUPPORTED = 3
_HINTS = {
    "versions": "Check that the wheels belong together: workbench envs",
    "plugin": "The plugin or pjrt wheel does not load. Build or download it again.",
    "describe": "This XLA may not know a field of the GPU's description. Leave that field out of --gpu-spec.",
    "compile": MAY_BE_OFFLINE_ONLY,
}


class KeptFigures(Stored, kw_only=True):
    """The last smoke test that passed in an environment, with all that it depended on."""

    identity: str
    figures: list[Figures]


def read_figures(path: Path) -> list[Figures]:
    return msgspec.json.decode(path.read_bytes(), type=list[Figures])


def offline_failure(output: str, exit_code: int | None) -> WorkbenchError | None:
    """Return why the offline smoke test failed, or None if it passed."""
    # Two of the steps are repeated for each target, as in compile_gfx942.
    steps = re.findall(r"smoke step: (\w+)", output)
    hints = {step: _HINTS.get(step.partition("_")[0], "") for step in steps}
    failure = smoke_failure(output, exit_code, hints)
    if failure and exit_code == _EXIT_UNSUPPORTED:
        # That says nothing against the wheels, so nothing may blame them.
        return NotReady(failure.message, "Choose another release, such as --prebuilt-version 0.11.2.")
    return failure
