"""Writing a plan's commands in shell syntax, with the workbench's own folders moved under the script's $WORK."""

import os
import re
import shlex
from pathlib import Path

from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.host import tools
from workbench.base.process import RUN_FOLDER, Step, is_passed_through
from workbench.base.redaction import public, without_secrets
from workbench.base.settings import Home
from workbench.engine.records.plan import Plan
from workbench.features.wheels.model import WheelsPlan


class Quoter:
    def __init__(self, home: Home, plan: Plan) -> None:
        # By each path of the workbench's, the script's own.
        self._moved = {plan[WheelsPlan].slot: "$WORK/slot"}
        for download in plan.downloads:
            self._moved[download.folder] = f"$WORK/conda/{Path(download.folder).name}"
        for name in ("bazel", "disk-cache", "rocm"):
            self._moved[str(home.build / name)] = f"$WORK/{name}"
        self._moved |= {
            str(home.envs / plan.env.name): "$WORK/env",
            str(home.data / "uv-cache"): "$WORK/uv-cache",
            str(INSIDE): "$WORK/helpers",
            str(tools.FETCH_SCRIPT.parent): "$WORK/helpers",
            tools.uv_program(): "$WORK/tools/bin/uv",
            RUN_FOLDER: "$WORK",
        }
        alternatives = "|".join(map(re.escape, self._moved))
        self._moved_path = re.compile(f"({alternatives})")

    def word(self, text: str | Path) -> str:
        """Return `text` as one word of the shell, in which only $WORK is expanded."""
        word = ""
        for piece in self._moved_path.split(without_secrets(str(text))):
            if piece in self._moved:
                word += f'"{self._moved[piece]}"'
            elif piece:
                word += shlex.quote(piece)
        return word or "''"

    def command(self, *words: str | Path) -> str:
        return " ".join(map(self.word, words))

    def step(self, step: Step, quoted_arguments: str = "") -> str:
        """Return a subshell that runs the step in its folder and with its variables, one word to a line."""
        step = public(step)
        words = [_env_command(step)]
        words += [self.word(f"{name}={value}") for name, value in step.env.items()]
        words += map(self.word, step.argv)
        if quoted_arguments:
            words.append(quoted_arguments)
        command = " \\\n  ".join(words)
        return f"(cd {self.word(step.cwd)} && {command})"

    def copy_of(self, path: Path) -> str:
        """Return a command that writes the script's own copy of one of the workbench's files."""
        return f"cat > {self.word(path)} <<'END_OF_FILE'\n{path.read_text()}END_OF_FILE"


def _env_command(step: Step) -> str:
    """Return the call of env that takes away the variables that the step must not see."""
    if not step.isolated:
        return " ".join(["env", *(f"-u {name}" for name in step.unset)])
    # ${NAME+NAME="$NAME"} passes a variable on only if it is set when the script runs.
    passed_on = [f'${{{name}+{name}="${name}"}}' for name in sorted(os.environ) if is_passed_through(name)]
    return " ".join(["env", "-i", *passed_on])
