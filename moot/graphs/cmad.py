"""CMAD (Wu et al.): a generator gives each agent its own strategy, and the agents debate."""

from functools import partial
from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method
from moot.nodes.cmad.strategies import propose_strategies, with_opening_strategies
from moot.nodes.mlc.roles import RolePolicy, check_request
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step
from moot.settings import MethodSettings
from moot.settings.debate import CMAD_PAPER


def pin(asked: MethodSettings) -> dict[str, Any]:
    return asked.unless_given(**CMAD_PAPER)


def build(resources: Resources) -> DebateGraph:
    graph, before = DebateGraph(resources, pin), ("strategies", _check_and_propose)
    if not resources.team:
        return graph.add_rounds(before=before, assign=with_opening_strategies)
    policy = RolePolicy(resources)  # A trained MLC team adds its roles and adapters.
    assign = partial(policy.assign, seating=with_opening_strategies)
    return graph.add_rounds(before=before, assign=assign, pick=policy.pick, weigh=policy.weigh)


async def _check_and_propose(state: DebateState, step: Step) -> Data:
    check_request(step)
    return await propose_strategies(state, step)


METHOD = Method(
    "cmad",
    build,
    pin=pin,
    settings=DEBATE | {"generator", "fixed_strategies", "team", "candidates"},
    templates={"revise", "strategies", "stock_strategies"},
    trained_parts=("generator", "team"),
)
