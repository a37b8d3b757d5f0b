"""The methods, one to a file, and the round loop that they are wired from."""

import pkgutil
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from moot.bridge import MAX_THREADS
from moot.errors import InputError, unknown
from moot.graphs import tuned
from moot.graphs.compiled import MOST_STEPS, Graph
from moot.graphs.method import METHODS
from moot.learned.tuned_policy import DebateSpec
from moot.plugins import load_function
from moot.runtime.resources import Resources
from moot.runtime.tuned_policy import TunedResources
from moot.settings import is_own

__all__ = ["METHODS", "Graph", "compile_graph", "find_method", "method_name"]

for _file in pkgutil.iter_modules(__path__):
    if _method := getattr(import_module(f"{__name__}.{_file.name}"), "METHOD", None):
        METHODS[_method.name] = _method


def find_method(method: Any) -> Callable[[Resources], Any]:
    """The `build` function of a method's name, of `file.py:build`, or the function itself."""
    if is_own(method):
        return load_function(method)
    if method == "policy":
        return _build_policy
    if method not in METHODS:
        raise unknown("method", str(method), METHODS)
    return METHODS[method].build


def _build_policy(resources: Resources) -> Any:
    if not isinstance(resources, TunedResources):
        raise InputError(
            "The method `policy` needs a folder from `moot tune`. Give it as `policy`."
        )
    escalation = resources.policy.design.escalate
    if not isinstance(escalation, DebateSpec):
        return tuned.build(resources)
    if escalation.method not in METHODS:  # A stored folder never names code to run.
        raise unknown("method in the policy", escalation.method, METHODS)
    return tuned.build(
        resources, compile_graph(resources.for_debate(escalation), checkpointer=False)
    )


def method_name(method: Any) -> str:
    return method if isinstance(method, str) else getattr(method, "__name__", "custom")


def compile_graph(
    resources: Resources,
    checkpointer: Checkpointer = None,
    build: Callable[[Resources], Any] | None = None,
) -> Graph:
    """Build and compile the graph of the resources' method, or of `build` if that is given."""
    name = method_name(resources.settings.method)
    graph = (build or find_method(resources.settings.method))(resources)
    if isinstance(graph, StateGraph):
        graph = graph.compile(checkpointer, name=name)
    if not isinstance(graph, CompiledStateGraph):
        raise InputError(f"{name} must return a LangGraph graph, not {type(graph).__name__}.")
    for caution in resources.cautions:
        warnings.warn(caution, stacklevel=1)
    # Under `invoke` each parallel agent holds a thread, and by default there are only a few.
    return graph.with_config(max_concurrency=MAX_THREADS, recursion_limit=MOST_STEPS)
