import json
import os
import shutil
import subprocess
import sys
import time

import pytest

PROGRAM = [sys.executable, "-P", "-m", "workbench"]


class CommandLine:
    """The real command, in a process of its own."""

    def __init__(self, home, cwd, through=()):
        self.home, self.cwd, self.through = home, cwd, through

    def environment(self):
        return os.environ | {"WORKBENCH_HOME": str(self.home)}

    def __call__(self, *arguments, code=0):
        argv = [*self.through, *PROGRAM, *map(str, arguments)]
        done = subprocess.run(argv, cwd=self.cwd, env=self.environment(), capture_output=True, text=True, timeout=300)
        assert done.returncode == code, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
        return done

    def json(self, *arguments, code=0):
        return json.loads(self(arguments[0], "--json", *arguments[1:], code=code).stdout)

    def refuses(self, *arguments):
        """What it says about bad input."""
        said = self(*arguments, code=2).stderr
        assert "Traceback" not in said
        return said


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def need(program):
    if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path
