"""Comparing methods on screen, and the chapter's figures."""

from mbrl_tui.screens.compare.figure import FigureScreen
from mbrl_tui.screens.compare.screen import CompareScreen

__all__ = ["CompareScreen", "FigureScreen"]
