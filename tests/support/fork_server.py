"""What the fork server imports, once, for all the commands that are forked from it and for their runs' workers."""

import importlib
import os
import sys
import threading
import traceback
from pathlib import Path

import workbench
from workbench.base import detached, redaction
from workbench.main import main
from workbench.registry import install_features
from workbench.worker import run_target

_PACKAGE = Path(workbench.__file__).parent
_IMPORTED = ("features/*/commands.py", "features/*/commands/[a-z]*.py", "features/*/stage*.py", "engine/runs/stage*.py")
_start_new_python = detached._start

install_features()
for file in (file for pattern in _IMPORTED for file in _PACKAGE.glob(pattern)):
    importlib.import_module(".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts))


def be_command(arguments, cwd, variables, stdout, stderr):
    """Turn this new process into `workbench ARGUMENTS`, which writes to the files named `stdout` and `stderr`."""
    outputs = [os.open(name, os.O_WRONLY | os.O_APPEND) for name in (stdout, stderr)]
    _start_afresh(cwd, variables, [os.open(os.devnull, os.O_RDONLY), *outputs])
    detached._start = _start_worker
    sys.argv = ["workbench", *arguments]
    main()


def _start_afresh(cwd, variables, standard_streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    # This is the one module that reads the environment as it is imported. Reloading also makes it forget its secrets.
    importlib.reload(redaction)
    for number, descriptor in enumerate(standard_streams):
        os.dup2(descriptor, number)


def _start_worker(command, variables, standard_input, output, kept):
    """Fork the worker that a command starts before it plans, when it has nothing in memory that a worker could use."""
    target, *arguments = command[command.index("workbench.worker") + 1 :]
    if not target.endswith(":wait_for_work") or threading.active_count() > 1:
        _start_new_python(command, variables, standard_input, output, kept)
    elif pid := os.fork():
        threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True).start()
    else:
        _be_worker(target, arguments, os.environ | variables, standard_input)


def _be_worker(target, arguments, variables, standard_input):
    exit_code = 1
    try:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_WRONLY)
        _start_afresh("/", variables, [standard_input, nowhere, nowhere])
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        sys.stdin = os.fdopen(0)
        exit_code = run_target(target, arguments) or 0
    except BaseException:
        traceback.print_exc()
    finally:
        # It must never return into the command that it was forked from.
        os._exit(exit_code)
