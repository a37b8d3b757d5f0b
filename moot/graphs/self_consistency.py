"""Self-consistency (Wang et al. 2022): independent samples, then a vote."""

from moot.graphs.loop import DebateGraph
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(
        resources,
        pin=lambda asked: {"agents": asked.samples or asked.agents * asked.rounds, "rounds": 1},
    )
    return graph.add_rounds(between=None)
