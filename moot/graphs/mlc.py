"""MLC: each round, an agent's network picks its role, and then one of its sampled replies."""

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method
from moot.nodes.mlc.roles import RoleChooser
from moot.runtime.resources import Resources


def build(resources: Resources, policy: RoleChooser | None = None) -> DebateGraph:
    """Wire the loop to a team's choices. The trainer passes a `policy` that explores."""
    policy = policy or RoleChooser(resources)
    return DebateGraph(resources).add_rounds(
        before=("team", policy.begin), assign=policy.assign, pick=policy.pick, weigh=policy.weigh
    )


METHOD = Method(
    "mlc",
    build,
    settings=DEBATE | {"team", "candidates"},
    templates={"revise", "roles"},
    trained_parts=("team",),
)
