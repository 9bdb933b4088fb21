"""The `workbench` command, with each feature's commands under it. A command is imported only when it is used."""

import copy
import inspect

import click
from click.shell_completion import CompletionItem

from workbench.base.errors import BadInput, suggest
from workbench.engine.features import CommandSpec, HelpSection, installed_features, load_target


def command_specs() -> dict[str, CommandSpec]:
    return {spec.name: spec for feature in installed_features() for spec in feature.commands}


class FeatureCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(command_specs())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        spec = command_specs().get(cmd_name)
        if spec is None:
            return None
        command: click.Command = copy.copy(load_target(spec.target))
        command.help = f"{spec.help}\n\n{inspect.cleandoc(command.help or '')}"
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in command_specs() and not name.startswith("-") and not ctx.resilient_parsing:
            raise BadInput(f"No such command '{name}'.", suggest(name, command_specs(), "See: workbench --help"))
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Complete a command's name from the manifests. Click's own way would import every command."""
        specs = sorted(command_specs().items())
        commands = [CompletionItem(name, help=spec.help) for name, spec in specs if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in HelpSection:
            specs = [spec for spec in command_specs().values() if spec.section == section]
            with formatter.section(section):
                formatter.write_dl([(f"{spec.name:10}", spec.help) for spec in specs])
