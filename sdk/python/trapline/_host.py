"""What filters and formatters share: their start, their log, and what becomes of an exception."""

import codecs
import io
import logging
import os
import sys
import traceback
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports import host, types

from . import _params
from ._module import Module

P = ParamSpec("P")
R = TypeVar("R")
M = TypeVar("M", bound=Module)

# The name and the lines of each of the module's own files. There are no files once it is built.
SOURCES: dict[str, tuple[str, list[str]]] = {}

# Nor can anything be imported then, and the standard library imports these only when it needs them.
datetime.strptime("2026", "%Y")
for encoding in ("ascii", "latin-1", "cp1252", "utf-16", "utf-16-be", "utf-16-le"):
    codecs.lookup(encoding)


class Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # They are in the same order, and 10 apart.
        level = host.Level(min(max(record.levelno // 10 - 1, 0), 3))
        host.log(level, printable(self.format(record)))


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def load(main: ModuleType, base: type[M], hooks: list[str]) -> M:
    """Makes the one module that src/main.py defines. This runs when it is built."""
    folder = Path(main.__file__ or "").parent
    for path in folder.rglob("*.py"):
        lines = path.read_text(errors="replace").split("\n")
        SOURCES[str(path)] = f"src/{path.relative_to(folder)}", lines

    classes = {item for item in vars(main).values() if isinstance(item, type)}
    found = {item for item in classes if issubclass(item, base) and item is not base}
    found -= {parent for item in found for parent in item.__mro__[1:]}
    if len(found) != 1:
        raise TypeError(f"src/main.py must have one subclass of {base.__name__}, not {len(found)}")
    own = found.pop()
    if all(getattr(own, hook) is getattr(base, hook) for hook in hooks):
        raise TypeError(f"{own.__name__} defines none of {', '.join(hooks)}")
    return own()


def describe(module: Module, name: str, version: str, traits: dict[str, bool]) -> types.Description:
    held = [trait for trait, holds in traits.items() if holds]
    return types.Description(name, version, module.about, _params.schema(module.parameters), held)


def configure(module: Module, params: str) -> None:
    logging.basicConfig(handlers=[Log()], level=logging.DEBUG, format="%(message)s", force=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    module.params = _params.parse(module.parameters, params)
    module.start()


def trace(error: BaseException) -> str:
    """The error, and the calls that led to it in the module's own files, the latest first."""
    lines = [f"{type(error).__name__}: {error}"]
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if source := SOURCES.get(frame.f_code.co_filename):
            lines.append(f"at {frame.f_code.co_name} ({source[0]}:{number})")
            lines += [f"  {line.strip()}" for line in source[1][number - 1 : number]]
    return printable("\n".join(lines))


def guarded(call: Callable[P, R]) -> Callable[P, R]:
    """Makes a fault of an exception."""

    @wraps(call)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return call(*args, **kwargs)
        except BaseException as error:
            host.last_words(trace(error))
            os._exit(1)

    return wrapper


def refusing(call: Callable[P, R]) -> Callable[P, R]:
    """Makes a refusal of an exception. A `ValueError` was raised on purpose, and needs no trace."""

    @wraps(call)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return call(*args, **kwargs)
        except Exception as error:
            why = printable(str(error)) if type(error) is ValueError else trace(error)
        raise Err(why)

    return wrapper
