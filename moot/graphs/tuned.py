"""A policy from `moot tune`: its members vote, and what they split on may go to a dearer one."""

from functools import partial

from moot.artifacts.policy import Member
from moot.graphs.compiled import Graph
from moot.graphs.loop import DebateGraph
from moot.nodes.escalation import Refer, ask_dearer_model, hold_debate
from moot.runtime.following import Following


def build(resources: Following, debate: Graph | None = None) -> DebateGraph:
    """`debate` is the graph that the policy escalates to, if it escalates to one."""
    policy, dearer = resources.policy, resources.policy.design.escalate
    strategy = dearer.strategy if isinstance(dearer, Member) else None
    refer: Refer = partial(ask_dearer_model, strategy=strategy)
    graph = DebateGraph(resources, pin=lambda _: policy.manifest.plan())
    return graph.add_rounds(between=None, refer=partial(hold_debate, debate) if debate else refer)
