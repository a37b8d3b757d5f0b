"""Mixture of agents (Wang et al. 2024): each layer's proposers see all of the last layer's
replies, and an aggregator writes the final one. A layer is a round.
"""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import NO_CHAT, PEERS, VOTE, Method
from moot.nodes.baselines import aggregating
from moot.policies.judging import AGGREGATE, BySynthesis
from moot.policies.rules import ByTally
from moot.policies.tally import Tally
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return NO_CHAT


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin)
    return graph.add_rounds(assign=aggregating, between=None, default_rule=METHOD.rule)


METHOD: Method = Method(
    "mixture",
    build,
    pin=pin,
    settings=VOTE | PEERS | {"agents", "rounds"},
    templates={"aggregate"},
    rule=BySynthesis(ByTally(Tally()), AGGREGATE),
    rule_in_words="the aggregator decides",
)
