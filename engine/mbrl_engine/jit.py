"""Each algorithm once, at two speeds. This is the only module that imports numba.

A kernel is plain Python over arrays. It runs as it stands, at once, and numba compiles the same
source when the work is worth the wait. Compiled kernels keep no reference counts, which would
cost 2 to 7 times the speed, so they cannot allocate: Python hands them every buffer. They check
no bounds either, so validate every index that comes from outside.
"""

import hashlib
import inspect
import sys
import threading
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np
from platformdirs import user_cache_path

P = ParamSpec("P")
T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
_PACKAGE = __name__.partition(".")[0]
_SECONDS_TO_START = 0.4  # roughly: to import numba and read the cache, and to compile
_SECONDS_TO_COMPILE = 3.0

_functions: list[Callable[..., Any]] = []  # marked, and not yet shown to numba
_classes: set[type] = set()
_methods: dict[str, inspect.Signature] = {}  # numba knows one signature for each method name
_exposed: set[str] = set()
_compiling = threading.RLock()


def kernel(function: Function) -> Function:
    """Mark a function that compiled code may call. It stays an ordinary function."""
    _functions.append(function)
    return function


def compiled(cls: Class) -> Class:
    """Mark a NamedTuple class whose methods compiled code may call."""
    if getattr(cls, "_fields", None) == ():
        cls = _with_a_field(cls)
    expose(cls)
    fields = {name for known in (*_classes, cls) for name in getattr(known, "_fields", ())}
    for name in fields & _methods.keys():
        raise TypeError(f"compiled code cannot use {name!r} for both a field and a method")
    _classes.add(cls)
    return cls


def _with_a_field(cls: Class) -> Class:
    """numba cannot call the methods of an empty tuple, so give it one field to ignore."""
    padded = namedtuple(cls.__name__, "placeholder", defaults=[False])  # type: ignore[misc]
    members = {name: member for name, member in vars(cls).items() if not name.startswith("_")}
    members |= {"__doc__": cls.__doc__, "__module__": cls.__module__, "__slots__": ()}
    return cast(Class, type(cls.__name__, (padded,), members))


def expose(cls: type) -> None:
    """Let compiled code call methods with the names and signatures of those in `cls`."""
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            signature = inspect.signature(member)
            wanted = len(_methods.setdefault(name, signature).parameters)
            if len(signature.parameters) != wanted:
                raise TypeError(f"a compiled method named {name!r} must take {wanted} arguments")


class Entry(Generic[P, T]):
    """A kernel that Python calls. Its compiled form releases the GIL."""

    def __init__(self, function: Callable[P, T]) -> None:
        self.interpreted = kernel(function)
        self._forms: dict[Hashable, Specialised[T]] = {}

    def specialise(self, *arguments: Any) -> "Specialised[T]":
        """This kernel for arguments of these types. Keep it to call the kernel often."""
        shape = _shape(arguments)
        return self._forms.get(shape) or self._forms.setdefault(
            shape, Specialised(self.interpreted, shape)
        )

    def __call__(self, compile: bool, *arguments: P.args, **_: P.kwargs) -> T:
        """Run once: compiled if `compile` is true or the code is loaded, else interpreted."""
        special = self.specialise(*arguments)
        if compile:
            special.load(arguments)
        return special(arguments)


class Specialised(Generic[T]):
    """An entry for one set of argument types. Callers must keep to those types."""

    def __init__(self, function: Callable[..., T], shape: Hashable) -> None:
        self._function = function
        self._code: Callable[[tuple[Any, ...]], T] | None = None
        self._seconds_interpreted = 0.0
        classes = set(_classes_in(shape))
        self.compilable = all(cls in _classes for cls in classes)
        # The cache cannot see edits to a user's file, so their code is compiled afresh.
        self._cacheable = all(cls.__module__.startswith(_PACKAGE + ".") for cls in classes)
        signature = hashlib.sha256(f"{function.__module__}{shape}".encode()).hexdigest()
        self._name = f"{function.__name__}_{signature[:16]}"

    def __call__(self, arguments: tuple[Any, ...]) -> T:
        """Run compiled if the code is loaded, else interpreted. The result is the same."""
        return self._code(arguments) if self._code else self._function(*arguments)

    @property
    def loaded(self) -> bool:
        return self._code is not None

    @cached_property
    def cached(self) -> bool:
        """Whether `load` will find the code on disk. Asking does not import numba."""
        return self._cacheable and any(_cache_folder().glob(f"*/*{self._name}*.nbi"))

    def load(self, arguments: tuple[Any, ...]) -> None:
        """Compile, or fetch from the cache. Does nothing where a part is not marked compiled."""
        if self.loaded or not self.compilable:
            return
        with _compiling:
            if not self.loaded:
                self._code = _compile(self._function, self._name, arguments, self._cacheable)

    def load_if_worthwhile(self, arguments: tuple[Any, ...], spent: float, ahead: float) -> None:
        """Load once the seconds spent interpreting, and those `ahead`, outweigh the wait."""
        self._seconds_interpreted += spent
        seconds = self._seconds_interpreted + ahead
        starting = 0.02 if "numba" in sys.modules else _SECONDS_TO_START
        if seconds > starting and (self.cached or seconds > _SECONDS_TO_COMPILE):
            self.load(arguments)


def _shape(value: Any) -> Hashable:
    """What numba would specialise on, worked out without importing it."""
    if isinstance(value, np.ndarray):
        return value.dtype.char, value.ndim, value.flags.writeable, value.flags.c_contiguous
    if isinstance(value, np.void):
        return value.dtype
    if isinstance(value, tuple):
        return type(value), *map(_shape, value)
    return type(value).__name__


def _classes_in(shape: Hashable) -> Iterator[type]:
    """The NamedTuple classes in a shape."""
    if isinstance(shape, tuple):
        for item in shape:
            yield from _classes_in(item)
    elif isinstance(shape, type) and shape is not tuple:
        yield shape


@cache
def _cache_folder() -> Path:
    """A folder named after the kernels' source: numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"mbrl_engine.jit" in source:
            digest.update(source)
    return user_cache_path("mbrl-tui") / "kernels" / digest.hexdigest()[:16]


def _compile(
    function: Callable[..., T], name: str, arguments: tuple[Any, ...], cacheable: bool
) -> Callable[[tuple[Any, ...]], T]:
    import numba

    _introduce()

    def entry(arguments: tuple[Any, ...]) -> T:
        return function(*arguments)

    # One cache file a signature: processes that add to a shared one can mix up its entries.
    entry.__qualname__ = name
    dispatcher = numba.njit(nogil=True, _nrt=False, error_model="numpy")(entry)
    signature = (numba.typeof(arguments),)
    if cacheable:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            pass  # there is nowhere to write, so each process compiles for itself
        finally:
            numba.config.CACHE_DIR = theirs
    try:
        code: Callable[[tuple[Any, ...]], T] = dispatcher.compile(signature)
    except OSError:  # the cache's disk is full, but the code is compiled by then
        code = dispatcher.get_overload(signature)
    return code


def _introduce() -> None:
    """Show numba the functions and methods marked since the last call."""
    from numba.extending import register_jitable

    while _functions:
        register_jitable(**_OPTIONS)(_functions.pop())
    for name in _methods.keys() - _exposed:
        _exposed.add(name)
        _expose(name)


def _expose(name: str) -> None:
    """Let compiled code call method `name` of whichever marked class an object has."""
    from numba import types
    from numba.extending import overload_method

    def choose(self: Any, *arguments: Any) -> Any:
        cls = self.instance_class
        return vars(cls).get(name) if cls in _classes else None

    choose.__signature__ = _methods[name]  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, jit_options=_OPTIONS, strict=False)(choose)
