"""A bot for 421 on the HackaGames engine, and the file in which it keeps its model."""

from mbrl_engine.bot.hackagames import play_here
from mbrl_engine.bot.model_file import is_model, open_model
from mbrl_engine.bot.player import Bot

__all__ = ["Bot", "is_model", "open_model", "play_here"]
