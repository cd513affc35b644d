"""`mbrl-tui serve`: the app, over SSH."""

from pathlib import Path

import click

from mbrl_tui.commands.app import look_options
from mbrl_tui.commands.plugin_option import plugin_option

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("serve", short_help="Let a class in over SSH.")
@click.argument("world", default="hex")
@click.option("--method", default="sweeping", show_default=True, help="Such as rmax:m=3.")
@look_options
@plugin_option
def command(**options: object) -> None:
    """Let people in over SSH."""
    raise click.UsageError("serve is not built yet")
