"""Chain of thought (Wei et al. 2022): reason, then answer. One call."""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import ALONE, Method
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {**ALONE, "rounds": 1}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds(between=None)


METHOD = Method("cot", build, pin=pin, most_models=1)
