"""Judged debate (Liang et al. 2023): an affirmative and a negative speak in turn. After each
round a judge ends the debate or lets it go on, and after the last it decides.
"""

from typing import Any

from moot.graphs.loop import DebateGraph
from moot.graphs.method import VOTE, Method
from moot.nodes.baselines import hear_judge, taking_sides
from moot.policies.judging import ByRuling
from moot.policies.tally import Tally
from moot.runtime.resources import Resources
from moot.settings import MethodSettings


def pin(asked: MethodSettings) -> dict[str, Any]:
    return {"agents": 2, "topology": "relay", "summarise": False}


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin).add_rounds(
        assign=taking_sides, between=("judge", hear_judge), default_rule=METHOD.rule
    )


METHOD: Method = Method(
    "judged-debate",
    build,
    pin=pin,
    settings=VOTE | {"rounds", "history"},
    templates={"rebut", "ruling"},
    most_models=2,
    rule=ByRuling(Tally()),
    rule_in_words="the judge decides",
)
