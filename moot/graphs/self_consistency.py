"""Self-consistency (Wang et al. 2022): independent samples, then a vote."""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import VOTE, Method
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {"agents": asked.samples or asked.agents * asked.rounds, "rounds": 1, "topology": "full"}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds(between=None)


METHOD = Method("self-consistency", build, pin=pin, settings=VOTE | {"agents", "rounds", "samples"})
