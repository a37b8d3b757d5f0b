"""Diverse multi-agent debate: each agent keeps one fixed way of reasoning in every round."""

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method
from moot.nodes.cmad.strategies import fix_strategies, with_strategies
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources)
    return graph.add_rounds(before=("strategies", fix_strategies), assign=with_strategies)


METHOD = Method("dmad", build, settings=DEBATE, templates={"revise", "fixed_strategies"})
