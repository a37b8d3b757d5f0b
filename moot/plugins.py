"""Loading a user's own code."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from moot.errors import InputError, MootError, OwnCodeError
from moot.files import digest, read_text


def load_function(spec: str | Callable[..., Any]) -> Callable[..., Any]:
    """The function that `file.py:name` points to. A function is returned as it is."""
    if callable(spec):
        return spec
    file, _, name = str(spec).rpartition(":")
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


def load_user_function(name: str, spec: Any, *takes: str) -> Callable[..., Any] | None:
    """Load a setting that is a user's function, and check that it takes these arguments."""
    if not spec:
        return None
    function = load_function(spec)
    try:
        inspect.signature(function).bind(*takes)
    except TypeError:
        raise InputError(f"Your {name} must take {' and '.join(takes)}.") from None
    except ValueError:  # A builtin may not say what it takes.
        pass
    return function


@contextmanager
def wrap_user_errors(name: str) -> Iterator[None]:
    """Say in one line that a user's function raised. Its traceback stays, as the cause."""
    try:
        yield
    except MootError:
        raise
    except Exception as error:
        raise OwnCodeError(f"Your {name} raised {type(error).__name__}: {error}") from error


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
