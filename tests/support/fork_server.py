"""What the fork server imports, once, for all the commands that are forked from it."""

import importlib
import os
import sys
from pathlib import Path

import workbench
from workbench.base import redaction
from workbench.main import main
from workbench.registry import install_features

_PACKAGE = Path(workbench.__file__).parent

install_features()
for file in (*_PACKAGE.glob("features/*/commands.py"), *_PACKAGE.glob("features/*/commands/[a-z]*.py")):
    importlib.import_module(".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts))


def be_command(arguments, cwd, variables, stdout, stderr):
    """Turn this new process into `workbench ARGUMENTS`, which writes to the files named `stdout` and `stderr`."""
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    # This is the one module that reads the environment as it is imported.
    importlib.reload(redaction)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(stdout, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(stderr, os.O_WRONLY | os.O_APPEND), 2)
    sys.argv = ["workbench", *arguments]
    main()
