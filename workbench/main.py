"""The command's entry point, and the one place where a failure becomes words and an exit code."""

import errno
import os
import sys
from typing import Any

import click

from workbench.base.debug_log import explained
from workbench.base.errors import BadInput, Cancelled, from_os_error
from workbench.base.typed_files import not_utf8
from workbench.cli.group import FeatureCommands
from workbench.cli.output import print_failure
from workbench.engine.features import load_target
from workbench.registry import install_features


@click.group(
    cls=FeatureCommands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="jax-rocm-workbench")
@click.pass_context
def workbench(context: click.Context) -> int:
    """Pick JAX and XLA commits, build the wheels, and test them on your AMD GPU.

    With no command, it opens the app.
    """
    if context.invoked_subcommand is not None:
        return 0
    exit_code: int = load_target("launch.commands.app:open_app")()
    return exit_code


def _dispatch() -> Any:
    """Run the command, and return its exit code. What click and the system raise becomes an error of ours."""
    try:
        return workbench.main(prog_name="workbench", standalone_mode=False)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "workbench"
        raise BadInput(error.format_message(), f"See: {command} --help") from None
    except (click.Abort, KeyboardInterrupt):
        raise Cancelled from None
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise BadInput(f"The name {str(error.filename)[:100]}… is too long for a file.", "Check it.") from None
        if error.errno == errno.E2BIG:
            raise BadInput("An argument is too long to pass on to a program.", "Shorten it.") from None
        raise from_os_error(error) from None
    except UnicodeEncodeError as error:
        raise not_utf8(error.object) from None


def _wants_json(argv: list[str]) -> bool:
    """What follows `--` belongs to the user's command, and not to us."""
    own_words = argv[: argv.index("--")] if "--" in argv else argv
    return "--json" in own_words


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Recipes, records and git's names are UTF-8 whatever the locale says, and Python decides that as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    install_features()
    try:
        code = _dispatch()
    except Exception as failure:
        error = explained(failure)
        print_failure(error, as_json=_wants_json(sys.argv))
        code = error.exit_code
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain of the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code or 0)
