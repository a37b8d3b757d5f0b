"""The one round loop that every method is wired from.

begin → (a method's own steps) → assign → speak → choose → decide → review → respond
                                   ↑_________________|
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Send

from moot.graphs.context import context_schema, settings_in_force
from moot.graphs.node import Node
from moot.nodes import rounds
from moot.nodes.baselines import summarise
from moot.nodes.intake import clean_state, read_task
from moot.nodes.reply import respond
from moot.nodes.review import review
from moot.nodes.turns import speak
from moot.nodes.vote import Weigh, decide, equal_weights
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateInput, DebateOutput, DebateState
from moot.runtime.step import Step, StepFunction
from moot.settings import MethodSettings

Pin = Callable[[MethodSettings], Mapping[str, Any]]
"""The settings that a method fixes, given those asked for."""


class DebateGraph(StateGraph[Any, Any, Any, Any]):
    """A `StateGraph` over a debate's state, whose steps can make counted model calls."""

    def __init__(
        self,
        resources: Resources,
        pin: Pin = lambda settings: {},
        state: type[Any] = DebateState,
        output: type[Any] = DebateOutput,
        settings: type[MethodSettings] = MethodSettings,
    ) -> None:
        context = context_schema(resources, settings)
        super().__init__(state, context, input_schema=DebateInput, output_schema=output)
        self.resources = resources
        self.add_node("begin", Node("begin", partial(self._begin, pin, settings)))
        self.add_edge(START, "begin")

    def add_step(self, name: str, function: StepFunction) -> None:
        """Add a node written as `async def function(state, step)`."""

        async def run(state: DebateState, config: RunnableConfig) -> Data:
            step = Step(self.resources, state, config)
            return {**(await function(state, step) or {}), **step.update()}

        self.add_node(name, Node(name, run))

    def add_route(self, source: str, route: Callable[[Any], Any], targets: list[str]) -> None:
        self.add_conditional_edges(source, Node("route", lambda state, _: route(state)), targets)

    def add_rounds(
        self,
        *,
        before: tuple[str, StepFunction] | None = None,
        assign: rounds.Assign = rounds.plain_seats,
        pick: rounds.Pick = rounds.first_answer,
        between: tuple[str, StepFunction] | None = ("summarise", summarise),
        weigh: Weigh = equal_weights,
        then: str = END,
    ) -> "DebateGraph":
        """Wire the loop. `before` and `between` are a step's name and function."""
        first, onward = (named[0] if named else "assign" for named in (before, between))
        self.add_step("assign", partial(rounds.assign, assign))
        self.add_step("speak", speak)
        self.add_step("choose", partial(rounds.choose, pick))
        self.add_step("decide", partial(decide, weigh))
        self.add_step("review", review)
        self.add_step("respond", respond)
        if before:
            self.add_step(*before)
            self.add_edge(first, "assign")
        if between:
            self.add_step(*between)
            self.add_route(onward, _unless_stopped("assign"), ["assign", "decide"])

        def after_choosing(state: DebateState) -> str:
            return _unless_stopped("assign" if state["waiting"] else onward)(state)

        def after_review(state: DebateState) -> str:
            return "respond" if state["stop_reason"] else first

        self.add_edge("begin", first)
        self.add_route("assign", _fan_out, ["speak", "choose"])
        self.add_edge("speak", "choose")
        self.add_route("choose", after_choosing, sorted({"assign", onward, "decide"}))
        self.add_edge("decide", "review")
        self.add_route("review", after_review, ["respond", first])
        self.add_edge("respond", then)
        return self

    def _begin(
        self, pin: Pin, part: type[MethodSettings], state: DebateState, config: RunnableConfig
    ) -> Data:
        values = settings_in_force(self.resources, part, get_runtime().context)
        asked = part.model_construct(**values)
        task = read_task(state, asked.answer_type)
        return {**clean_state(), "task": task, "settings": {**values, **pin(asked)}}


def _fan_out(state: DebateState) -> list[Send] | str:
    shared = {key: value for key, value in state.items() if key != "messages"}
    return [Send("speak", {**shared, "speaker": speaker}) for speaker in state["seats"]] or "choose"


def _unless_stopped(target: str) -> Callable[[DebateState], str]:
    return lambda state: "decide" if state["stop_reason"] else target
