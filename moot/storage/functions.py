"""Digests of what a user's function holds, so that a resumed run notices a change."""

import ast
import inspect
import json
import re
import sys
import textwrap
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any

from moot.files import digest

Digests = dict[str, str | None]
"""By name. None marks a value that is not plain data, and so cannot be compared."""


def digests_of(function: Any, callers: tuple[Any, ...] = ()) -> Digests:
    """Digest a function's source and the values it holds, and those of the helpers it names."""
    held: dict[str, Any] = {}
    while isinstance(function, partial):
        held = {"(arguments)": function.args, **function.keywords, **held}
        function = function.func
    if not inspect.isroutine(function):
        function = function.__call__
    if (owner := getattr(function, "__self__", None)) is not None:
        held = _attributes(owner) | held
    function = inspect.unwrap(getattr(function, "__func__", function))
    if function in callers:  # It is recursive.
        return {}
    digests: Digests = {}
    if inspect.isfunction(function):
        digests["(source)"] = _digest(function)
        held = _variables(function) | held
    for name, value in held.items():
        is_helper = inspect.isfunction(value) or hasattr(value, "__wrapped__")
        if is_helper and _is_users(value):
            inner = digests_of(value, (*callers, function))
            digests |= {f"{name}.{key}": one for key, one in inner.items()}
        elif not (is_helper or inspect.ismodule(value) or _is_imported(value)):
            digests[name] = _digest(value)
    return digests


def _attributes(owner: Any) -> dict[str, Any]:
    """An object's attributes, with those of its class."""
    found = {} if hasattr(owner, "__dict__") else {"(self)": owner}
    classes = filter(_is_users, reversed(type(owner).__mro__))
    for part in (*classes, owner):
        attributes = getattr(part, "__dict__", {})
        found |= {name: value for name, value in attributes.items() if not name.startswith("__")}
    return found


def _variables(function: Any) -> dict[str, Any]:
    """A function's defaults, its closure, and the globals and module attributes that it names."""
    parameters = inspect.signature(function).parameters.values()
    found = {one.name: one.default for one in parameters if one.default is not one.empty}
    with suppress(ValueError):  # A variable of the closure may have yet to be set.
        found |= inspect.getclosurevars(function).nonlocals
    # The globals of getclosurevars would include any that is named like an attribute, as `answer`.
    code, nodes = function.__code__, []
    with suppress(OSError, SyntaxError):
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if function.__name__ == "<lambda>":  # Its source is a whole line, which names other things.
        names = set(code.co_names) & (names or set(function.__globals__))
    names -= {*code.co_varnames, *code.co_cellvars}
    found = {name: function.__globals__[name] for name in names & set(function.__globals__)} | found
    attributes = {*code.co_names, *(node.attr for node in nodes if isinstance(node, ast.Attribute))}
    for name, module in list(found.items()):
        if inspect.ismodule(module) and _is_users(module):
            found |= {f"{name}.{key}": vars(module)[key] for key in attributes & set(vars(module))}
    return found


def _is_users(value: Any) -> bool:
    """Whether a function, class or module is the user's own code, and not an installed one's."""
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
    package = name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = re.search(r"(site|dist)-packages", file)
    return not (is_installed or package == "moot" or package in sys.stdlib_module_names)


def _is_imported(value: Any) -> bool:
    """Whether it is a library's class or built-in function, which holds nothing of the user's."""
    is_function = inspect.isbuiltin(value) and inspect.ismodule(value.__self__)
    return (inspect.isclass(value) or is_function) and not _is_users(value)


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
