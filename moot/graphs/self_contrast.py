"""Self-contrast (Zhang et al. 2024): solve from several perspectives, contrast the three
most unlike solutions into a checklist, revise those three with it, and vote.
"""

from moot.graphs.loop import DebateGraph
from moot.nodes.baselines import contrast, with_checklist
from moot.nodes.cmad.strategies import propose_strategies
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin=lambda asked: {"agents": asked.perspectives, "rounds": 2})
    return graph.add_rounds(
        before=("perspectives", propose_strategies),
        assign=with_checklist,
        between=("contrast", contrast),
    )
