"""Loading a user's own code."""

import inspect
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from moot.errors import InputError
from moot.files import digest, read_text


def load_function(spec: str | Callable[..., Any]) -> Callable[..., Any]:
    """The function that `file.py:name` points to. A function is returned as it is."""
    if callable(spec):
        return spec
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not Path(file).is_file():
        raise InputError(f"Cannot find {spec}. Write it as path/to/file.py:function.")
    module = ModuleType(f"moot_user_{digest(file)[:8]}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # Type hints are resolved through this.
    SourceFileLoader(module.__name__, file).exec_module(module)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{file} has no function named {name}.")
    return function


def describe_function(spec: str | Callable[..., Any]) -> str:
    """A function's name with a digest of its source, so that a resumed run notices an edit."""
    if isinstance(spec, str):
        file, _, name = spec.rpartition(":")
        return f"{Path(file).name}:{name} ({digest(read_text(Path(file)))[:12]})"
    try:
        source = inspect.getsource(spec)
    except (OSError, TypeError):
        source = ""
    return f"{getattr(spec, '__name__', type(spec).__name__)} ({digest(source)[:12]})"
