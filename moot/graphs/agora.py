"""LLM Agora: a debate whose later rounds see only one shared summary."""

from moot.graphs.loop import DebateGraph
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin=lambda _: {"history": "summary"}).add_rounds()
