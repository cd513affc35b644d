"""The `mbrl-tui` command: finds the subcommand, and turns bad input into exit status 2."""

import importlib
import sys
from typing import Any

import click

# Each is the `command` of the module of that name in `commands`; `app` is the default.
COMMANDS = ("app", "open", "run", "solve", "fit", "reproduce", "bot", "serve", "list")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"mbrl_tui.commands.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            args = ["app", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from mbrl_engine.errors import InputError
        from mbrl_tui.text import printable

        try:
            return super().invoke(ctx)
        except MemoryError:
            message = "this needs more memory than is free"
        except Exception as error:
            from mbrl_engine.plugins import blame

            blamed = blame(error)
            if not (blamed or isinstance(error, InputError)):
                raise
            message = blamed or str(error)
        except KeyboardInterrupt:
            sys.exit(130)
        click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
        sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mbrl-tui")
def main() -> None:
    """Watch model-based reinforcement learning, one Bellman backup at a time.

    With no command, `mbrl-tui [WORLD] [--method M]` opens the app. A world or a method is
    written name or name:key=value,key=value, and `mbrl-tui list` shows them all.
    """
