"""A policy from `moot tune`: its members vote, and what they split on may be escalated."""

from functools import partial

from moot.graphs.compiled import Graph
from moot.graphs.loop import DebateGraph
from moot.learned.tuned_policy import Member
from moot.nodes.decision import Escalate, escalate_to_debate, escalate_to_model
from moot.runtime.tuned_policy import TunedResources


def build(resources: TunedResources, debate: Graph | None = None) -> DebateGraph:
    """Wire the policy's vote. `debate` is the graph that it escalates to, if it has one."""
    policy, escalation = resources.policy, resources.policy.design.escalate
    strategy = escalation.strategy if isinstance(escalation, Member) else None
    refer: Escalate = partial(escalate_to_model, strategy=strategy)
    graph = DebateGraph(resources, pin=lambda _: policy.manifest.plan())
    return graph.add_rounds(
        between=None, refer=partial(escalate_to_debate, debate) if debate else refer
    )
