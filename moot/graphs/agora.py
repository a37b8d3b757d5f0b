"""LLM Agora: a debate whose later rounds see only one shared summary."""

from moot.graphs.loop import DebateGraph
from moot.nodes.resources import Resources


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin=lambda _: {"history": "summary"}).add_rounds()
