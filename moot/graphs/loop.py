"""The one round loop that every method is wired from.

begin → (a method's own steps) → assign → speak → choose → decide → (review) → respond
                                   ↑___(summarise)___|

`assign` calls the wave that the policy plans, `choose` asks its stop, and `decide` its rule.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Send

from moot.graphs.compiled import (
    SHARED,
    CompiledDebate,
    Graph,
    Node,
    add_route,
    message_log,
    whole_state,
)
from moot.graphs.context import changed_by, context_schema, settings_in_force
from moot.graphs.method import Pin, no_pin
from moot.graphs.unused import hidden_in_studio, warn_of_ignored
from moot.nodes import rounds
from moot.nodes.baselines import summarise
from moot.nodes.decision import Escalate, Weigh, decide, escalate_to_model, no_weights
from moot.nodes.intake import begin, parts_of
from moot.nodes.reply import respond
from moot.nodes.review import review
from moot.nodes.turns import speak
from moot.policies import OwnParts, Plan, Rule, Stop
from moot.runtime.resources import Resources
from moot.runtime.setup import DebateSetup
from moot.runtime.state import Data, DebateInput, DebateOutput, DebateState
from moot.runtime.step import Step, StepFunction
from moot.settings import MethodSettings
from moot.storage import migrations

SUMMARISE = ("summarise", summarise)


class DebateGraph(StateGraph[Any, Any, Any, Any]):
    """A `StateGraph` over a debate's state, whose steps can make counted model calls."""

    def __init__(
        self,
        resources: Resources,
        pin: Pin = no_pin,
        state: type[Any] = DebateState,
        output: type[Any] = DebateOutput,
        settings: type[MethodSettings] = MethodSettings,
    ) -> None:
        self.hidden = hidden_in_studio(resources.settings)
        """The settings that Studio does not show, since the method has no use for them."""
        context = context_schema(resources, settings, self.hidden)
        super().__init__(state, context, input_schema=DebateInput, output_schema=output)
        self.resources = resources
        self._pin, self._part, self._own = pin, settings, resources.own
        self.add_node("begin", Node("begin", self._begin))
        self.add_edge(START, "begin")

    def add_step(self, name: str, function: StepFunction) -> None:
        """Add a node written as `async def function(state, step)`."""

        async def run(given: DebateState, config: RunnableConfig) -> Data:
            state = whole_state(given, list(self.channels), config)
            upgrade = migrations.upgrade_state(state, self.resources.settings)
            state |= upgrade
            step = Step(self._debate(state, config), state, config)
            update = {**(await function(state, step) or {}), **step.update()}
            # Speakers run side by side, and LangGraph lets only one node write such a key.
            return update if "speaker" in given else upgrade | update

        self.add_node(name, Node(name, run))

    def add_rounds(
        self,
        *,
        before: tuple[str, StepFunction] | None = None,
        assign: rounds.Assign = rounds.plain_seats,
        pick: rounds.Pick = rounds.first_answer,
        between: tuple[str, StepFunction] | None = SUMMARISE,
        weigh: Weigh = no_weights,
        plan: Plan | None = None,
        stop: Stop | None = None,
        rule: Callable[..., Any] | None = None,
        default_rule: Rule | None = None,
        refer: Escalate = escalate_to_model,
        then: str = END,
    ) -> "DebateGraph":
        """Wire the loop. `before` and `between` are a step's name and function."""
        self._own = self.resources.own.over(OwnParts(plan, stop, rule, default_rule=default_rule))
        first = before[0] if before else "assign"
        next_round = between[0] if between else "assign"

        def after_choosing(state: Data) -> str:
            if state["stop_reason"]:
                return "decide"
            is_skipped = between == SUMMARISE and not state["settings"].get("summarise")
            return "assign" if is_skipped or state["roster"] is not None else next_round

        def after_deciding(state: Data) -> str:
            return "review" if state["settings"].get("review_below") else "respond"

        def after_review(state: Data) -> str:
            return "respond" if state["stop_reason"] else first

        self.add_edge("begin", first)
        if before:
            self.add_step(*before)
            self.add_edge(first, "assign")
        self.add_step("assign", partial(rounds.assign, assign))
        add_route(self, "assign", _fan_out, ["speak", "choose"])
        self.add_step("speak", speak)
        self.add_edge("speak", "choose")
        self.add_step("choose", partial(rounds.choose, pick))
        add_route(self, "choose", after_choosing, sorted({"assign", next_round, "decide"}))
        if between:
            self.add_step(*between)
            add_route(self, next_round, _assign_unless_stopped, ["assign", "decide"])
        self.add_step("decide", partial(decide, weigh, refer))
        add_route(self, "decide", after_deciding, ["review", "respond"])
        self.add_step("review", review)
        add_route(self, "review", after_review, ["respond", first])
        self.add_step("respond", respond)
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
        context: Any = get_runtime().context
        if changed := changed_by(context):
            warn_of_ignored(self.resources.settings.model_copy(update=context.given()), changed)
        settings = self.in_force(context)
        given = whole_state(state, list(self.channels), config)
        first = begin(given, settings, self.resources.tools)
        if unlike := self.resources.unlike_tuning(changed, parts_of(first["task"], settings)):
            first["task"]["unlike_tuning"] = unlike
        return first

    def _debate(self, state: DebateState, config: RunnableConfig) -> DebateSetup:
        """What the steps share. It is built once, and again only after a hint or a resume."""
        shared = config["configurable"].get(SHARED, {})
        if "setup" not in shared or not shared["setup"].holds_for(state):
            shared["setup"] = DebateSetup(self.resources, state, self._part, self._own)
        setup: DebateSetup = shared["setup"]
        return setup


def _fan_out(state: Data) -> list[Send] | str:
    return [Send("speak", {"speaker": speaker}) for speaker in state["seats"]] or "choose"


def _assign_unless_stopped(state: Data) -> str:
    return "decide" if state["stop_reason"] else "assign"
