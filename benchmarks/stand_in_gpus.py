"""Eight GPUs for the app to watch, made of the tests' stand-ins for rocminfo and /sys."""

import random
import sys
from pathlib import Path

from tests.support.stand_ins import agent, listing, program, rocm_tree
from tests.support.sysfs import eight_gpus

# The workbench has no switch for another /sys, so this starts it with that one changed.
_LAUNCHER = """
import sys
from pathlib import Path
from workbench.adapters.host import sensors
from workbench.main import main
sensors.ROOT = Path(sys.argv.pop(1))
main()
"""


class StandInGpus:
    def __init__(self, folder: Path) -> None:
        self._root = folder / "root"
        self._random = random.Random(0)
        eight_gpus(self._root)
        rocm = rocm_tree(folder / "rocm")
        (folder / "rocminfo.txt").write_text(listing(*[agent("gfx942", marketing="AMD Instinct MI300X")] * 8))
        program(rocm / "bin/rocminfo", f"cat {folder}/rocminfo.txt")
        self.variables = {"ROCM_PATH": str(rocm)}

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [sys.executable, "-c", _LAUNCHER, self._root, *arguments]

    def change_load(self) -> None:
        for file in self._root.glob("sys/class/drm/*/device/gpu_busy_percent"):
            file.write_text(str(self._random.randrange(101)))
