"""Self-contrast (Zhang et al. 2024): solve from several perspectives, contrast the three
most unlike solutions into a checklist, revise those three with it, and vote.
"""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import VOTE, Method
from moot.nodes.baselines import contrast, contrasted_agents, with_checklist
from moot.nodes.cmad.strategies import propose_strategies
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {"agents": asked.perspectives, "rounds": 2, "topology": "full"}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds(
        before=("perspectives", propose_strategies),
        assign=with_checklist,
        between=("contrast", contrast),
    )


METHOD = Method(
    "self-contrast",
    build,
    pin=pin,
    settings=VOTE | {"generator", "fixed_strategies", "perspectives"},
    templates={"strategies", "stock_strategies", "solved", "contrast", "refine"},
    roster=contrasted_agents,
)
