"""Multi-agent debate (Du et al. 2023): the round loop, with no strategies."""

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method
from moot.runtime.resources import Resources


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources).add_rounds()


METHOD = Method("debate", build, settings=DEBATE, templates={"revise"})
