"""The command palette: every key's action, and any world or method in the usual notation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider

from mbrl_engine.methods import NAMED
from mbrl_engine.worlds import WORLDS
from mbrl_tui.keys import FIGURES, KEYS
from mbrl_tui.screens.dialogs import plain

if TYPE_CHECKING:
    from mbrl_tui.screens.main import MainScreen


class Commands(Provider):
    @property
    def _main(self) -> "MainScreen":
        return cast("MainScreen", self.screen)

    def _all(self) -> Iterator[tuple[str, Callable[[], object]]]:
        main = self._main
        for key in KEYS:
            if key.action and key.action != "palette":
                yield f"{key.meaning} ({key.label})", partial(main.run_action, key.action)
        for name, title in FIGURES.items():
            yield f"Reproduce {title}", partial(main.show_figure, name)
        for name in WORLDS:
            yield f"World {name}", partial(main.switch_world, name)
        for name in NAMED:
            yield f"Method {name}", partial(main.switch_method, name)

    async def discover(self) -> Hits:
        for text, command in self._all():
            yield DiscoveryHit(plain(text), command, text)

    async def search(self, query: str) -> Hits:
        typed, main = query.strip(), self._main
        name = typed.partition(":")[0].lower()
        if ":" in typed and name in (*WORLDS, "gym"):
            yield Hit(1e6, plain(f"World {typed}"), partial(main.switch_world, typed), typed)
        elif "=" in typed:
            yield Hit(1e6, plain(f"Method {typed}"), partial(main.switch_method, typed), typed)
        matcher = self.matcher(typed)
        for text, command in self._all():
            if score := matcher.match(text):
                yield Hit(score, plain(text), command, text)
