"""All that a user's function depends on, as a tree of digests that is the same in every process."""

import dis
import hashlib
import inspect
import os
import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

from moot.files import digest
from moot.runs.trees import Tree

DEPTH = 30
MOST_KEYS = 32
"""A mapping this small may hold a counter beside a setting, so its values are told apart."""
SCALARS = (type(None), bool, int, float, complex, str, bytes)
CONTAINERS = (Mapping, list, tuple, set, frozenset, deque)
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
CACHE = re.compile(r"(?:^|_)(?:cache|memo)_*$", re.IGNORECASE)
CREDENTIAL = re.compile(r"key$|token$|secret|password", re.IGNORECASE)


def bindings_of(function: object) -> Tree:
    """Its code, and the values, objects and other functions of the user's that it can reach."""
    target = function.func if isinstance(function, partial) else function
    return _Walk(home=_package(getattr(target, "__module__", None))).tree(function, DEPTH)


def is_only_code(tree: Tree) -> bool:
    return not isinstance(tree, dict) or tree.keys() <= {"(code)"}


class _Walk:
    """Goes through the user's own code and objects. Of a library's, it takes only the outside."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._met: dict[int, object] = {}

    def tree(self, value: Any, depth: int) -> Tree:
        if type(value) in SCALARS or isinstance(value, Enum):
            return _digest(value)
        if depth == 0 or id(value) in self._met:
            return _digest(type(value).__name__)
        self._met[id(value)] = value
        if isinstance(value, CONTAINERS) and not self._is_own_class(type(value)):
            contents = self._contents(value, depth - 1)
            del self._met[id(value)]
            return contents
        if (parts := self._parts(value)) is None:
            del self._met[id(value)]
            with suppress(Exception):  # An object that cannot show itself is known by its type.
                return self._outside(value, depth - 1)
            return _digest(type(value).__name__)
        kept = sorted(name for name in parts if not _is_cache(name, parts[name]))
        return {name: self.tree(parts[name], depth - 1) for name in kept}

    def _contents(self, value: Any, depth: int) -> Tree:
        def each(item: Any) -> str:
            return repr(item) if type(item) in SCALARS else _flat(self.tree(item, depth))

        if value is os.environ:
            return _digest("environ")
        if isinstance(value, Mapping):
            items = {each(key): self.tree(item, depth) for key, item in list(value.items())}
            if 0 < len(items) <= MOST_KEYS:  # A key may be private, so it is not written down.
                return {f"#{_digest(key)}": item for key, item in items.items()}
            return _flat(items)
        order = sorted if isinstance(value, set | frozenset) else list
        return _digest(order(map(each, list(value))))

    def _parts(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, partial):
            return {**value.keywords, "(function)": value.func, "(arguments)": value.args}
        if inspect.ismethod(value):
            return {"(function)": value.__func__, "(self)": value.__self__}
        if inspect.isbuiltin(value):
            return {"(code)": value.__qualname__, "(self)": value.__self__}
        if inspect.isfunction(value):
            return self._function(value)
        if isinstance(value, staticmethod | classmethod):
            return {"(function)": value.__func__}
        if isinstance(value, property | cached_property):
            return {"(function)": value.fget if isinstance(value, property) else value.func}
        if inspect.isclass(value):
            return self._class(value)
        if self._is_own_class(type(value)) or isinstance(value, SimpleNamespace | Namespace):
            parts = {**_attributes(value), "(class)": type(value)}
            if isinstance(value, CONTAINERS):
                parts["(items)"] = dict(value) if isinstance(value, Mapping) else list(value)
            elif isinstance(value, SCALARS):
                parts["(value)"] = repr(value)
            return parts
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")  # Such as by lru_cache.
        return {"(function)": wrapped} if wrapped else None

    def _function(self, function: FunctionType) -> dict[str, Any]:
        code, scope = function.__code__, function.__globals__
        parts: dict[str, Any] = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # A variable that has yet to be set.
                parts[name] = cell.cell_contents
        if not self._is_own(scope.get("__name__")):
            return parts | {"(code)": function.__qualname__}
        for name in _names(code, "LOAD_GLOBAL", "LOAD_NAME") & scope.keys():
            parts[name] = scope[name]
        for name, module in list(parts.items()):
            if inspect.ismodule(module) and self._is_own(module.__name__):
                parts[name] = _read_from(module, _names(code, "LOAD_ATTR", "LOAD_METHOD"))
            elif inspect.ismodule(module):
                del parts[name]
        positional = reversed(code.co_varnames[: code.co_argcount])
        parts |= zip(positional, reversed(function.__defaults__ or ()), strict=False)
        return parts | (function.__kwdefaults__ or {}) | vars(function) | {"(code)": _code(code)}

    def _class(self, kind: type) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for base in filter(self._is_own_class, reversed(kind.__mro__)):
            for name, member in vars(base).items():
                if inspect.isfunction(member) or not name.startswith("__"):
                    parts[f"{base.__name__}.{name}" if name in parts else name] = member
        return parts | {"(code)": kind.__name__}

    def _outside(self, value: Any, depth: int) -> Tree:
        """A library's object. The `repr` of a pattern, an array or a table leaves parts out."""
        kind = type(value)
        if isinstance(value, re.Pattern):
            return _digest([value.pattern, value.flags])
        if inspect.ismodule(value):
            return _digest(value.__name__)
        if _package(kind.__module__) == "pandas" and hasattr(kind, "to_csv"):
            return _digest(value.to_csv())
        for method in ("tolist", "to_list", "to_dicts", "to_pylist"):
            if hasattr(kind, method):
                return _flat(self.tree(getattr(value, method)(), depth))
        if not (shown := repr(value)).startswith("<"):
            return _digest(ADDRESS.sub("", shown))
        options = {
            name: option
            for name, option in _attributes(value).items()
            if isinstance(option, (*SCALARS, list, tuple))
            and not (name.startswith("_") or CREDENTIAL.search(name))
        }
        return _flat([kind.__name__, self.tree(options, min(depth, 2))])

    def _is_own_class(self, kind: type) -> bool:
        if kind.__module__ == "builtins":  # Which is also where `exec` puts its classes.
            return any(map(inspect.isfunction, vars(kind).values()))
        return self._is_own(kind.__module__)

    def _is_own(self, module: str | None) -> bool:
        package = _package(module)
        if package == "moot" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._home or not re.search(r"(site|dist)-packages", file)


def _is_cache(name: str, value: object) -> bool:
    return isinstance(value, Mapping) and bool(CACHE.search(name))


def _attributes(value: object) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def _read_from(module: ModuleType, names: set[str]) -> dict[str, Any]:
    """The values that code which uses these attributes may take from a module, or one inside it."""
    read = {name: vars(module)[name] for name in sorted(names & vars(module).keys())}
    for name, value in read.items():
        if inspect.ismodule(value) and value.__name__.startswith(f"{module.__name__}."):
            read[name] = _read_from(value, names)
    return read


def _names(code: CodeType, *operations: str) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names.union(*(_names(inner, *operations) for inner in nested))


def _code(code: CodeType) -> tuple[Any, ...]:
    """What it does, since its source may be missing, or be a line that it shares."""
    constants = [_code(one) if isinstance(one, CodeType) else one for one in code.co_consts]
    return code.co_code, code.co_names, constants


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _flat(trees: Any) -> str:
    return digest(trees)[:12]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
