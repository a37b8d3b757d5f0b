"""LLM Agora: a debate whose later rounds see only one shared summary."""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, PEERS, Method
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {"summarise": True}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds()


METHOD = Method(
    "agora", build, pin=pin, settings=DEBATE - PEERS - {"summarise"}, templates={"revise"}
)
