"""`mbrl-tui bot`: a learner that plays 421 on the real HackaGames engine."""

import click

from mbrl_tui.commands.plugin_option import plugin_option


@click.command("bot", short_help="Learn 421 on the real HackaGames engine.")
@click.option("--method", default="mbie", show_default=True, help="Such as tutorial or rmax:m=5.")
@click.option("--games", type=click.IntRange(0), metavar="N", help="How many games to play.")
@click.option("--model", metavar="FILE", help="Keep what is learned here, and resume from it.")
@click.option("--connect", metavar="HOST:PORT", help="Play at your own HackaGames server.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@plugin_option
def command(
    method: str, games: int | None, model: str | None, connect: str | None, as_json: bool
) -> None:
    """Learn the dice game 421 by playing it on the real HackaGames engine."""
    raise click.ClickException("the bot is not written yet")
