"""A policy from `moot tune`: its members vote, and what they split on may go to a dearer one."""

from functools import partial

from moot.artifacts.policy import Debate, Member
from moot.errors import InputError
from moot.graphs.compiled import Graph
from moot.graphs.loop import DebateGraph
from moot.nodes.escalation import Refer, ask_dearer_model, hold_debate
from moot.runtime.resources import Resources


def build(resources: Resources, debate: Graph | None = None) -> DebateGraph:
    """`debate` is the graph that the policy escalates to, if it escalates to one."""
    if (policy := resources.policy) is None:
        raise InputError(
            "The method `policy` needs a folder from `moot tune`. Give it as `policy`."
        )
    refer: Refer = ask_dearer_model
    if isinstance(dearer := policy.design.escalate, Member):
        refer = partial(ask_dearer_model, strategy=dearer.strategy)
    elif isinstance(dearer, Debate):
        refer = partial(hold_debate, debate)
    graph = DebateGraph(resources, pin=lambda _: policy.manifest.plan())
    return graph.add_rounds(between=None, refer=refer)
