"""Step-back prompting (Zheng et al. 2023): state the principles, then solve with them."""

from moot.graphs.loop import DebateGraph
from moot.nodes.baselines import state_principles, with_principles
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin=lambda _: {"agents": 1, "rounds": 1})
    return graph.add_rounds(
        before=("principles", state_principles), assign=with_principles, between=None
    )
