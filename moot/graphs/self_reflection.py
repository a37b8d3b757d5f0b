"""Self-reflection (Madaan et al. 2023): draft, then revise until the feedback finds nothing."""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import ALONE, Method
from moot.nodes.baselines import give_feedback, with_feedback
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {**ALONE, "rounds": 1 + asked.reflections}


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin)
    return graph.add_rounds(assign=with_feedback, between=("feedback", give_feedback))


METHOD = Method(
    "self-reflection",
    build,
    pin=pin,
    settings={"vote", "reflections"},
    templates={"feedback", "refine"},
    most_models=1,
)
