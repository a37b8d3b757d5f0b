"""Step-back prompting (Zheng et al. 2023): state the principles, then solve with them."""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import ALONE, Method
from moot.nodes.baselines import state_principles, with_principles
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {**ALONE, "rounds": 1}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds(
        before=("principles", state_principles), assign=with_principles, between=None
    )


METHOD = Method("step-back", build, pin=pin, templates={"principles"}, most_models=1)
