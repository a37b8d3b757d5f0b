"""The methods, one to a file: wiring only. The steps are in `moot.nodes`."""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from moot.bridge import MAX_THREADS
from moot.errors import InputError, unknown
from moot.plugins import load_function
from moot.runtime.resources import Resources

Graph = CompiledStateGraph[Any, Any, Any, Any]

METHODS = (
    *("cmad", "mlc", "debate", "dmad", "agora"),
    *("cot", "self-consistency", "step-back", "self-reflection", "self-contrast"),
)
TRAINED_PARTS = {"generator": ("cmad",), "team": ("cmad", "mlc")}
"""The methods that a comparison gives its `generator` and `team` to."""


def find_method(method: Any) -> Callable[[Resources], Any]:
    """The `build` function of a method's name, of `file.py:build`, or the function itself."""
    if callable(method) or ".py" in str(method):
        return load_function(method)
    if method not in METHODS:
        raise unknown("method", str(method), METHODS)
    return import_module(f"moot.graphs.{method.replace('-', '_')}").build  # type: ignore[no-any-return]


def method_name(method: Any) -> str:
    return method if isinstance(method, str) else getattr(method, "__name__", "custom")


def compile_graph(
    resources: Resources,
    checkpointer: Checkpointer = None,
    build: Callable[[Resources], Any] | None = None,
) -> Graph:
    name = method_name(resources.settings.method)
    for part in resources.learned:
        if name in METHODS and name not in TRAINED_PARTS[part]:
            users = " and ".join(TRAINED_PARTS[part])
            warnings.warn(f"A trained {part} is meant for {users}, not {name}.", stacklevel=1)
    graph = (build or find_method(resources.settings.method))(resources)
    if isinstance(graph, StateGraph):
        graph = graph.compile(checkpointer, name=name)
    if not isinstance(graph, CompiledStateGraph):
        raise InputError(f"{name} must return a LangGraph graph, not {type(graph).__name__}.")
    # Under `invoke` each parallel agent holds a thread, and by default there are only a few.
    return graph.with_config(max_concurrency=MAX_THREADS, recursion_limit=10_000)
