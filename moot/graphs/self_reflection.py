"""Self-reflection (Madaan et al. 2023): draft, then revise until the feedback finds nothing."""

from moot.graphs.loop import DebateGraph
from moot.nodes.baselines import give_feedback, with_feedback
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(
        resources,
        pin=lambda asked: {"agents": 1, "rounds": 1 + asked.reflections, "adaptive": False},
    )
    return graph.add_rounds(assign=with_feedback, between=("feedback", give_feedback))
