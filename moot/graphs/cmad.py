"""CMAD (Wu et al.): a generator gives each agent its own strategy, and the agents debate.

Training runs `build_suggestions`, or else `build_examples`: lines 5 to 16 of Algorithm 1.
"""

from functools import partial
from typing import Any

from langgraph.graph import END

from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method
from moot.nodes.cmad import selection
from moot.nodes.cmad.strategies import propose_strategies, with_opening_strategies
from moot.nodes.mlc.roles import RoleChooser, check_request
from moot.plugins import load_function
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step, StepFunction
from moot.settings import CmadSettings, MethodSettings, SelectionSettings
from moot.settings.cmad import PAPER_SELECTION
from moot.settings.debate import CMAD_PAPER


def pin(asked: MethodSettings) -> dict[str, Any]:
    return asked.paper_overrides(**CMAD_PAPER)


def build(resources: Resources) -> DebateGraph:
    graph, before = DebateGraph(resources, pin), ("strategies", _check_and_propose)
    if not resources.team:
        return graph.add_rounds(before=before, assign=with_opening_strategies)
    policy = RoleChooser(resources)  # A trained MLC team adds its roles and adapters.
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
    templates={"revise", "strategies", "stock_strategies", "solved"},
    trained_parts=("generator", "team"),
)


def build_suggestions(suggest: StepFunction, resources: Resources) -> DebateGraph:
    """The graph that only suggests strategies for a question. No agent is asked."""
    graph = DebateGraph(resources)
    graph.add_step("strategies", suggest)
    graph.add_edge("begin", "strategies")
    graph.add_edge("strategies", END)
    return graph


def build_examples(resources: Resources) -> DebateGraph:
    """The graph that debates one question, and then selects and aligns its strategies."""
    bound = CmadSettings.model_construct(**resources.settings.given())
    selector = load_function(bound.selector) if bound.selector else None
    graph = DebateGraph(
        resources, _paper, selection.SelectionState, selection.SelectionOutput, SelectionSettings
    )
    graph.add_step("correctness", partial(selection.select_correct, selector))
    graph.add_step("diversity", partial(selection.keep_diverse, bound.sentence_embedder))
    graph.add_step("alignment", selection.align)
    graph.add_rounds(
        before=("strategies", propose_strategies),
        assign=with_opening_strategies,
        then="correctness",
    )
    graph.add_edge("correctness", "diversity")
    graph.add_edge("diversity", "alignment")
    graph.add_edge("alignment", END)
    return graph


def _paper(asked: MethodSettings) -> dict[str, Any]:
    return asked.paper_overrides(**CMAD_PAPER, **PAPER_SELECTION)
