"""ReConcile (Chen et al. 2023): agents state an answer and a confidence, see the answers grouped,
and revise until they agree. The vote is weighted by rescaled confidence.
"""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import NO_CHAT, PEERS, VOTE, Method
from moot.nodes.baselines import stating_confidence
from moot.policies.stated_confidence import by_stated_confidence
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {**NO_CHAT, "stop_if_unanimous": True}


def build(resources: Resources) -> DebateGraph:
    graph = DebateGraph(resources, pin)
    return graph.add_rounds(assign=stating_confidence, between=None, default_rule=METHOD.rule)


METHOD: Method = Method(
    "reconcile",
    build,
    pin=pin,
    settings=VOTE | PEERS | {"agents", "rounds"},
    templates={"reconcile", "confidence"},
    rule=by_stated_confidence,
    rule_in_words="votes are weighted by confidence",
)
