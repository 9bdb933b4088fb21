"""Real servers on loopback, each in a folder of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.command_line import need, wait_until

NODES = ("n1", "n2")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(program, *arguments):
    process = subprocess.Popen(
        [need(program), *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def nginx(folder):
    """Serves `folder`, and takes PUT under /cache/."""
    port = free_port()
    user = "user root;" if os.getuid() == 0 else ""
    scratch = "".join(
        f"{name}_temp_path {folder}/tmp;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    folder.mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; pid {folder}/pid; events {{}} http {{ access_log {folder}/access.log; {scratch}"
        f"server {{ listen 127.0.0.1:{port}; root {folder};"
        "location /cache/ { dav_methods PUT; create_full_put_path on; client_max_body_size 0; } } }"
    )
    with running("nginx", "-e", folder / "error.log", "-c", folder / "nginx.conf"):
        wait_until(lambda: answers(port), 20)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def slurm(monkeypatch):
    """The nodes n1 and n2, in the partition `both`.

    The partitions cpu and gpu have only n1. `closed` takes jobs and never starts them.
    """
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    host = socket.gethostname().split(".")[0]
    user = getpass.getuser()
    folder.chmod(0o755)
    (folder / "key").write_bytes(os.urandom(64))
    (folder / "key").chmod(0o600)
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": free_port(),
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={folder}/munge",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "ctld.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "ReturnToService": 2,
        "SlurmctldLogFile": folder / "ctld.log",
        "SlurmdLogFile": folder / "%n.log",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "MailProg": "/bin/true",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs=4" for node in NODES]
    lines += [
        "PartitionName=cpu Nodes=n1",
        "PartitionName=gpu Nodes=n1",
        "PartitionName=closed Nodes=n1 State=DOWN",
        "PartitionName=both Nodes=ALL Default=YES",
    ]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "log", "seed")]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        stack.enter_context(running("munged", "--foreground", "--force", f"--socket={folder}/munge", *files))
        wait_until((folder / "munge").exists, 20)
        stack.enter_context(running("slurmctld", "-D"))
        for node in NODES:
            stack.enter_context(running("slurmd", "-D", "-N", node))
        wait_until(lambda: ask("sinfo", "-h", "-p", "both", "-o", "%t") == "idle", 60)
        yield NODES[0]
        ask("scancel", "--user", user)


def ask(*argv):
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True).stdout.strip()
