"""CMAD (Wu et al.): a generator gives each agent its own strategy, and the agents debate."""

from moot.graphs.loop import DebateGraph
from moot.nodes.resources import Resources
from moot.nodes.strategies import propose_strategies, with_opening_strategies
from moot.settings import MethodSettings


def build(resources: Resources) -> DebateGraph:
    return DebateGraph(resources, pin=paper_history).add_rounds(
        before=("strategies", propose_strategies), assign=with_opening_strategies
    )


def paper_history(asked: MethodSettings) -> dict[str, str]:
    """Algorithm 1 summarises each round."""
    by_preset = asked.preset == "paper" and "history" not in asked.model_fields_set
    return {"history": "summary"} if by_preset else {}
