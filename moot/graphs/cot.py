"""Chain of thought (Wei et al. 2022): reason, then answer. One call."""

from moot.graphs.loop import DebateGraph
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin=lambda _: {"agents": 1, "rounds": 1})
    return graph.add_rounds(between=None)
