"""The dialogs that bring in another run: a world, a file, a save or a lesson. And saving."""

import os
import time
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from mbrl_engine import lessons, saves
from mbrl_engine.errors import InputError
from mbrl_engine.worlds import WORLDS, load_world
from mbrl_tui.runner import Runner
from mbrl_tui.screens.dialogs import Choice, Field, Form, Picker
from mbrl_tui.screens.forms import perform
from mbrl_tui.session import Notice, Session

_BROWSE = Choice(".", "Browse for your own world, log, save or lesson", "a file…")
_MOST_FILES = 2000


def open_anything(session: Session, text: str) -> None:
    """A save, a lesson, or a world by name or from a file."""
    text = os.path.expanduser(text)
    if os.path.isfile(text) and saves.is_save(Path(text)):
        session.replace(saves.load(Path(text)))
    elif os.path.isfile(text) and lessons.is_lesson(text):
        session.begin_lesson(lessons.find(text))
    else:
        session.start(load_world(text))


def world_picker(runner: Runner) -> Picker:
    choices = [Choice(name, kind.summary) for name, kind in WORLDS.items()]
    examples = sorted((saves.shipped_folder() / "worlds").glob("*"))
    choices += [_BROWSE, *(Choice(str(path), "An example file", path.name) for path in examples)]
    current = runner.session.run.world.name
    return _browser(
        runner, f"World: now {current}", choices, "a name, grid:size=20, or a path", current
    )


def save_picker(runner: Runner) -> Picker:
    choices = [
        Choice(
            str(save.path),
            f"{save.world} · {save.method} · step {save.step} · "
            + time.strftime("%Y-%m-%d %H:%M", time.localtime(save.modified)),
            save.path.stem,
        )
        for save in saves.listing()
    ]
    return _browser(runner, "Open a save", [*choices, _BROWSE], "a save's name, or a path")


def _browser(
    runner: Runner, title: str, choices: list[Choice], placeholder: str, current: str = ""
) -> Picker:
    """A picker in which choosing a folder lists it."""

    async def apply(text: str) -> bool:
        path = Path(os.path.expanduser(text))
        if text.partition(":")[0] not in WORLDS and os.path.isdir(path):
            picker.offer(_folder_choices(path.resolve()))
            return False
        await perform(runner, lambda session: open_anything(session, text))
        return True

    picker = Picker(title, choices, apply, placeholder, current=current.partition(":")[0])
    return picker


def _folder_choices(folder: Path) -> list[Choice]:
    try:
        entries = list(
            islice((p for p in folder.iterdir() if not p.name.startswith(".")), _MOST_FILES)
        )
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from None
    folders = [Choice(str(p), "", f"{p.name}/") for p in sorted(entries) if os.path.isdir(p)]
    files = [Choice(str(p), "", p.name) for p in sorted(entries) if not os.path.isdir(p)]
    return [Choice(str(folder.parent), f"up from {folder}", "../"), *folders, *files]


def lesson_picker(runner: Runner, *, shipped_only: bool = False) -> Picker:
    shipped = lessons.shipped()

    def begin(session: Session, name: str) -> None:
        if shipped_only and name not in [lesson.name for lesson in shipped]:
            raise InputError("choose a lesson from the list")
        session.begin_lesson(lessons.find(os.path.expanduser(name)))

    return Picker(
        "Lessons",
        [Choice(lesson.name, lesson.summary, lesson.title) for lesson in shipped],
        lambda name: perform(runner, lambda session: begin(session, name)),
        "a lesson" if shipped_only else "a lesson, or the path of your own",
    )


def save_form(runner: Runner) -> Form:
    run = runner.session.run
    suggested = f"{Path(run.world.name.partition(':')[0]).stem}-{run.method.name}-{run.steps}"
    agreed: set[Path] = set()

    def save(session: Session, typed: Mapping[str, str]) -> None:
        if not typed["name"]:
            raise InputError("give the save a name")
        path = saves.resolve(os.path.expanduser(typed["name"]))
        if os.path.exists(path) and path not in agreed:
            agreed.add(path)
            raise InputError(f"{path.name} exists. Press enter again to overwrite it.")
        saves.save(session.timeline, path)
        session.notice = Notice(f"Saved to {path}", "good")

    return Form(
        "Save",
        [Field("name", suggested, "a name, or a path", "a bare name goes to your data folder")],
        lambda typed: perform(runner, lambda session: save(session, typed)),
        input_width=44,
    )
