"""The completion command."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_COMPLETERS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_COMPLETERS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Put this in ~/.bashrc:  eval "$(workbench completion bash)" """
    completer = _COMPLETERS[shell](context.find_root().command, {}, "workbench", "_WORKBENCH_COMPLETE")
    click.echo(completer.source())
