"""Loading a user's own code."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from moot.errors import InputError, MootError, OwnCodeError
from moot.files import digest, read_text

DEPTH = 6
"""How far into a function's bound values to look."""
CONSTANTS = (bool, int, float, str, tuple, frozenset)
"""A global of these types, such as a tolerance in a notebook, counts as an argument."""
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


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


def load_part(name: str, spec: Any, *takes: str) -> Callable[..., Any] | None:
    """A setting that is a user's function, checked before any call is paid for."""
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
def blaming(name: str) -> Iterator[None]:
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


def describe_arguments(function: object) -> str:
    """A digest of what a function's source does not show: what a partial or a closure has bound."""
    return digest(_bound(function, DEPTH) or None)[:12]


def _bound(function: Any, depth: int) -> dict[str, Any]:
    if isinstance(function, partial):
        values: dict[Any, Any] = {
            "of": function.func,
            "arguments": function.args,
            **function.keywords,
        }
    elif inspect.ismethod(function):
        values = {"of": function.__func__, "self": function.__self__}
    elif inspect.isfunction(function):
        code, cells = function.__code__, function.__closure__ or ()
        named = {name: function.__globals__.get(name) for name in _names_in(code)}
        values = {name: value for name, value in named.items() if isinstance(value, CONSTANTS)}
        values |= dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
        for name, cell in zip(code.co_freevars, cells, strict=True):
            with suppress(ValueError):  # A variable that has yet to be set.
                values[name] = cell.cell_contents
    else:
        values = dict(getattr(function, "__dict__", {}))
    return {str(name): _plain(value, depth - 1) for name, value in values.items()}


def _names_in(code: CodeType) -> set[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names_in, nested))


def _plain(value: Any, depth: int) -> Any:
    """A value as data that is the same in every process."""
    if inspect.ismodule(value) or inspect.isclass(value):
        return value.__name__
    if isinstance(value, Mapping) and depth > 0:
        return sorted(repr([_plain(part, depth - 1) for part in item]) for item in value.items())
    if isinstance(value, list | tuple | set | frozenset) and depth > 0:
        items = [repr(_plain(item, depth - 1)) for item in value]
        return sorted(items) if isinstance(value, set | frozenset) else items
    if isinstance(value, partial) or inspect.isroutine(value):
        return [describe_function(value), _bound(value, depth) if depth > 0 else None]
    if repr(value) == object.__repr__(value):
        # Private attributes are more often a cache or a connection than an argument.
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
        return [type(value).__name__, _plain(public, depth) if depth > 0 else None]
    return ADDRESS.sub("", repr(value))
