import subprocess
import sys
import threading

import psutil

from tests.support.command_line import wait_until
from workbench.adapters.bazel.server import stop_server

SERVER = """
import subprocess, time
print(subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL).pid, flush=True)
time.sleep(60)
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_actions_of_a_server_that_ends_at_once_are_stopped_too(tmp_path):
    argv = [sys.executable, "-c", SERVER, f"--output_base={tmp_path}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        action = psutil.Process(int(server.stdout.readline()))
        (tmp_path / "server").mkdir()
        (tmp_path / "server/server.pid.txt").write_text(str(server.pid))
        # Like init, which is a real server's parent, this thread leaves no zombie behind.
        threading.Thread(target=server.wait).start()
        stop_server(tmp_path)
    wait_until(lambda: has_ended(action), 10)
