"""From a question to its training examples: lines 5 to 16 of CMAD's Algorithm 1."""

from functools import partial
from typing import Any

from langgraph.graph import END

from moot.graphs.loop import DebateGraph
from moot.nodes.cmad import selection
from moot.nodes.cmad.strategies import propose_strategies, with_opening_strategies
from moot.plugins import load_function
from moot.runtime.resources import Resources
from moot.settings import CmadSettings, MethodSettings, SelectionSettings
from moot.settings.debate import CMAD_PAPER
from moot.settings.training import PAPER_SELECTION


def build(resources: Resources) -> DebateGraph:
    bound = CmadSettings.model_construct(**resources.settings.given())
    selector = load_function(bound.selector) if bound.selector else None
    graph = DebateGraph(
        resources, _paper, selection.SelectionState, selection.SelectionOutput, SelectionSettings
    )
    graph.add_step("correctness", partial(selection.select_correct, selector))
    graph.add_step("diversity", partial(selection.select_diverse, bound.embedder))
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
    return asked.unless_given(**CMAD_PAPER, **PAPER_SELECTION)
