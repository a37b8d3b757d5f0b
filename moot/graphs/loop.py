"""The one round loop that every method is wired from.

begin → (a method's own steps) → assign → speak → choose → decide → review → respond
                                   ↑_________________|

`assign` calls the wave that the policy plans, `choose` asks its stop, and `decide` its rule.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Send

from moot.graphs.compiled import CompiledDebate, Graph, message_log, whole_state
from moot.graphs.context import Pin, changed_by, context_schema, settings_in_force
from moot.graphs.node import Node
from moot.nodes import rounds
from moot.nodes.baselines import summarise
from moot.nodes.decision import Weigh, decide, unweighed
from moot.nodes.escalation import Refer, ask_dearer_model
from moot.nodes.intake import begin, parts_of
from moot.nodes.reply import respond
from moot.nodes.review import review
from moot.nodes.turns import speak
from moot.policies import OwnParts, Plan, Rule, Stop
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateInput, DebateOutput, DebateState
from moot.runtime.step import Step, StepFunction
from moot.settings import MethodSettings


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
        self._pin, self._part, self._own = pin, settings, resources.own
        self.add_node("begin", Node("begin", self._begin))
        self.add_edge(START, "begin")

    def add_step(self, name: str, function: StepFunction) -> None:
        """Add a node written as `async def function(state, step)`."""

        async def run(given: DebateState, config: RunnableConfig) -> Data:
            state = self._whole(given, config)
            step = Step(self.resources, state, config, self._part, self._own)
            return {**(await function(state, step) or {}), **step.update()}

        self.add_node(name, Node(name, run))

    def add_route(self, source: str, route: Callable[[Any], Any], targets: list[str]) -> None:
        router = Node("route", lambda state, config: route(self._whole(state, config)))
        self.add_conditional_edges(source, router, targets)

    def add_rounds(
        self,
        *,
        before: tuple[str, StepFunction] | None = None,
        assign: rounds.Assign = rounds.plain_seats,
        pick: rounds.Pick = rounds.first_answer,
        between: tuple[str, StepFunction] | None = ("summarise", summarise),
        weigh: Weigh = unweighed,
        plan: Plan | None = None,
        stop: Stop | None = None,
        rule: Callable[..., Any] | None = None,
        default_rule: Rule | None = None,
        refer: Refer = ask_dearer_model,
        then: str = END,
    ) -> "DebateGraph":
        """Wire the loop. `before` and `between` are a step's name and function."""
        self._own = self.resources.own.over(OwnParts(plan, stop, rule, default_rule=default_rule))
        first, onward = (named[0] if named else "assign" for named in (before, between))
        self.add_step("assign", partial(rounds.assign, assign))
        self.add_step("speak", speak)
        self.add_step("choose", partial(rounds.choose, pick))
        self.add_step("decide", partial(decide, weigh, refer))
        self.add_step("review", review)
        self.add_step("respond", respond)
        if before:
            self.add_step(*before)
            self.add_edge(first, "assign")
        if between:
            self.add_step(*between)
            self.add_route(onward, _unless_stopped("assign"), ["assign", "decide"])

        def after_choosing(state: DebateState) -> str:
            is_same_round = state["roster"] is not None
            return _unless_stopped("assign" if is_same_round else onward)(state)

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

    def compile(self, *args: Any, **options: Any) -> Graph:
        compiled = super().compile(*args, **options)
        compiled.__class__ = CompiledDebate  # LangGraph has no hook for the class that it makes.
        compiled.channels["messages"] = message_log()
        return compiled

    def in_force(self, context: Any = None) -> Data:
        """The settings that a debate runs with, as plain data."""
        return settings_in_force(self.resources, self._part, self._pin, context)

    def _begin(self, state: DebateState, config: RunnableConfig) -> Data:
        context = get_runtime().context
        settings = self.in_force(context)
        first = begin(self._whole(state, config), settings, self.resources.tools)
        brought = parts_of(first["task"], settings)
        if unlike := self.resources.unlike_tuning(changed_by(context), brought):
            first["task"]["unlike_tuning"] = unlike
        return first

    def _whole(self, state: Any, config: RunnableConfig) -> Any:
        return whole_state(state, list(self.channels), config)


def _fan_out(state: DebateState) -> list[Send] | str:
    return [Send("speak", {"speaker": speaker}) for speaker in state["seats"]] or "choose"


def _unless_stopped(target: str) -> Callable[[DebateState], str]:
    return lambda state: "decide" if state["stop_reason"] else target
