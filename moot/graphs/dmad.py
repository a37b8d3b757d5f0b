"""Diverse multi-agent debate: each agent keeps one fixed way of reasoning in every round."""

from moot.graphs.loop import DebateGraph
from moot.nodes.resources import Resources
from moot.nodes.strategies import fix_strategies, with_strategies


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources)
    return graph.add_rounds(before=("strategies", fix_strategies), assign=with_strategies)
