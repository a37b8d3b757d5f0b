"""Digests of what a user's function holds, so that a resumed run notices a change."""

import ast
import inspect
import json
import re
import textwrap
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any

from moot.files import digest

Digests = dict[str, str | None]
"""By name. None marks a value that is not plain data, and so cannot be compared."""


def digests_of(function: Any) -> Digests:
    """Its source, a partial's arguments, an object's attributes, and the variables it reads."""
    held: dict[str, Any] = {}
    while isinstance(function, partial):
        held = {"(arguments)": function.args, **function.keywords, **held}
        function = function.func
    if not inspect.isroutine(function):
        function = function.__call__
    if (owner := getattr(function, "__self__", None)) is not None:
        held = getattr(owner, "__dict__", {"(self)": owner}) | held
    function = inspect.unwrap(getattr(function, "__func__", function))
    if inspect.isfunction(function):
        held = {"(source)": function} | _variables(function) | held
    return {name: _digest(value) for name, value in held.items()}


def _variables(function: Any) -> dict[str, Any]:
    """Its defaults, its closure, and the globals that its source names, less what it imports."""
    parameters = inspect.signature(function).parameters.values()
    found = {one.name: one.default for one in parameters if one.default is not one.empty}
    with suppress(ValueError):  # A variable of the closure may have yet to be set.
        found |= inspect.getclosurevars(function).nonlocals
    # getclosurevars would take an attribute, such as `answer`, for the global of that name.
    names: set[str] = set()
    with suppress(OSError, SyntaxError):
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names -= {*function.__code__.co_varnames, *function.__code__.co_cellvars}
    if function.__name__ == "<lambda>":  # Its source is a whole line, which names other things.
        names = set(function.__code__.co_names) & (names or set(function.__globals__))
    for name in names & function.__globals__.keys():
        value = function.__globals__[name]
        is_helper = inspect.isfunction(value) and value.__globals__ is function.__globals__
        if is_helper or not (callable(value) or inspect.ismodule(value)):
            found.setdefault(name, value)
    return found


def _digest(value: Any) -> str | None:
    try:
        return digest(json.dumps(value, sort_keys=True, default=_plain))[:12]
    except (TypeError, ValueError, OSError, RecursionError):
        return None


def _plain(value: Any) -> Any:
    if inspect.isfunction(value):
        return inspect.getsource(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, PurePath | Enum):
        return str(value)
    raise TypeError(f"{type(value)} is not plain data.")
