"""Users' own planners, explorers, models and worlds, loaded from a Python file."""

import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from mbrl_engine.errors import InputError

_loaded: dict[Path, ModuleType] = {}


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file, whose decorators register what it adds. A file runs only once."""
    file = Path(path).expanduser().resolve()
    if file in _loaded:
        return
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the plug-in {path}: {error.strerror}") from None
    module = _loaded[file] = ModuleType(f"mbrl_plugin_{len(_loaded)}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        message = blame(error) or f"{path}: {error}"
        del _loaded[file]
        raise InputError(message) from None


def loaded() -> list[Path]:
    """The files loaded so far, in order. A worker process loads the same ones."""
    return list(_loaded)


def blame(error: BaseException) -> str | None:
    """A short message with the user's own file and line, or None if no plug-in is at fault."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename) in _loaded:
            return f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}"
    return None
