import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from tests.support.forked import run_forked, start_fork_server

PROGRAM = [sys.executable, "-P", "-m", "workbench"]
_COMMAND_SECONDS = 600


class CommandLine:
    """The real command, in a process of its own.

    `through` is a program that starts the command, such as `nsenter`. With one, the command has a new interpreter.
    """

    def __init__(self, home, cwd, through=()):
        self.home = home
        self.cwd = cwd
        self.through = through
        start_fork_server()

    def environment(self):
        return os.environ | {"WORKBENCH_HOME": str(self.home)}

    def __call__(self, *arguments, code=0):
        done = self._run([str(argument) for argument in arguments])
        assert done.returncode == code, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
        return done

    def _run(self, arguments):
        variables = self.environment()
        if not self.through:
            return run_forked(arguments, self.cwd, variables, _COMMAND_SECONDS)
        argv = [*self.through, *PROGRAM, *arguments]
        return subprocess.run(
            argv, cwd=self.cwd, env=variables, capture_output=True, text=True, timeout=_COMMAND_SECONDS
        )

    def json(self, *arguments, code=0):
        return json.loads(self(arguments[0], "--json", *arguments[1:], code=code).stdout)

    def refuses(self, *arguments):
        """Return what the command says about bad input."""
        said = self(*arguments, code=2).stderr
        assert "Traceback" not in said
        return said


def wait_until(condition, seconds=120):
    """Return the first true value of `condition()`. The pauses grow, so that a long wait costs little CPU."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
        pause = min(1.5 * pause, 0.3)
    return value


def need(program):
    """Return the program's path. Without it, the test is skipped, or in CI fails."""
    if path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")
