"""Multi-agent debate (Du et al. 2023): the round loop, with no strategies."""

from moot.graphs.loop import DebateGraph
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources).add_rounds()
