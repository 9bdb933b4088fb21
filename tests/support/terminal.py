"""The app in a real terminal."""

import shlex
import subprocess
import time

from tests.support.command_line import PROGRAM, wait_until


class Terminal:
    def __init__(self, socket, cli):
        self.socket = socket
        self.cli = cli

    def tmux(self, *arguments):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(argv, env=self.cli.environment(), capture_output=True, text=True).stdout

    def open(self, *arguments, program=PROGRAM):
        wait_until(lambda: not self.tmux("list-sessions"))
        command = shlex.join(map(str, [*program, *arguments])) + "; echo exit $?; sleep 600"
        wait_until(lambda: self.tmux("new-session", "-dP", "-c", self.cli.cwd, "-x", "80", "-y", "24", command))

    def close(self):
        self.tmux("kill-server")

    def sees(self, text, seconds=180):
        deadline = time.monotonic() + seconds
        pause = 0.02
        while text not in (screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"{text!r} on\n{screen}"
            time.sleep(pause)
            pause = min(1.5 * pause, 0.3)

    def presses(self, *keys, until):
        self.tmux("send-keys", *keys)
        self.sees(until, 60)
