"""The lines that MaxText prints for its training steps. Any command may print them."""

import math
import re

from workbench.base.measure.training import TrainingStep
from workbench.base.text import plain

_STEP = re.compile(r"completed step: (\d{1,12}), seconds: ")

_FIELD = re.compile(r", (seconds|TFLOP/s/device|loss): (-?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf))(?=,|\s*$)")


def parse_step(line: str) -> TrainingStep | None:
    if "completed step" not in line or not (found := _STEP.search(line := plain(line))):
        return None
    numbers = {name: float(value) for name, value in _FIELD.findall(line, found.start())}
    finite = {name: value for name, value in numbers.items() if math.isfinite(value)}
    return TrainingStep(
        step=int(found[1]),
        seconds=finite.get("seconds"),
        tflops=finite.get("TFLOP/s/device"),
        loss=finite.get("loss"),
        is_nan="loss" in numbers and "loss" not in finite,
    )
