"""What a node works with: the transcript, the settings in force, and the counted model call."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.constants import TAG_NOSTREAM

from moot.errors import CallError, ContextOverflowError, FilteredError
from moot.files import digest
from moot.models import Model, Reply, Request
from moot.models.attachments import AttachmentError, Block, attached_to
from moot.models.caller import time_in_queue
from moot.models.model import Offer, TokenSink
from moot.policies import Seat, Transcript
from moot.prompts import Exchange, Prompt
from moot.records import Aside, NoteCode, StopReason, Turn, Usage
from moot.runtime.brief import as_messages
from moot.runtime.budget import Allowance, OverBudgetError, request_for
from moot.runtime.setup import DebateSetup
from moot.runtime.state import Data, DebateState
from moot.thinking import without_thinking

SHORTER = (1.0, 0.6, 0.35, 0.2, 0.1, 0.03, 0.005)
"""The shares of a history to try keeping, in turn, until the prompt fits."""
OPENING_SHARE = 2 / 3
"""The share of a budget that steps before the first round leave to the agents."""
JUDGE_SHARE = 1 / 2
"""The share that a round's replies leave for a judge, who reads them all."""
STRUCTURE_SHARE = 1 / 3
"""The share of what is left that each step holds back for a structured reply."""
QUEUED_SHARE = 1 / 10
"""A call that runs out of time blames the queue, if that took this share of budget_seconds."""
QUEUED = (
    "Calls spent budget_seconds waiting for a free slot. Raise concurrency, or ask less at once."
)

StepFunction = Callable[[Any, "Step"], Awaitable[Data | None]]
"""Takes a `DebateState`, or a method's extension of it, and returns an update."""


class Step:
    """One run of one node. Its calls, notes and asides are added to the node's update."""

    def __init__(self, setup: DebateSetup, state: DebateState, config: RunnableConfig) -> None:
        self.resources, self.settings, self.policy = setup.resources, setup.settings, setup.policy
        self.brief, self.form = setup.brief, setup.brief.form
        self.config = config
        self.round, self.attempt = state["round"], state["attempt"]
        self.stopped: StopReason | None = None
        """The budget that refused one of this step's calls, if any did."""
        self._setup, self._state, self._team = setup, state, setup.models
        self._spent_before = Usage(**state["usage"])
        self.remaining = self._less(
            Allowance.of(self.settings, state["started"]), self._spent_before
        )
        """All that was left of the budget when this step began."""
        self.allowance = self.remaining
        """The part of it that this step's calls get, unless they are passed another."""
        if self.brief.needs_structuring:
            self.allowance = self.allowance.holding_back(STRUCTURE_SHARE)
        self._usage: list[Usage] = []
        self._accounted = 0
        self._failed = 0
        self._notes: dict[str, NoteCode] = {}
        self._asides: list[Data] = []

    @cached_property
    def task(self) -> Data:
        """The variables that every prompt may use."""
        return dict(self.brief.variables)

    @cached_property
    def turns(self) -> list[Turn]:
        """Every turn of this attempt, with the candidates that were passed over."""
        return self._setup.turns(self._state, self.config["metadata"]["langgraph_step"])

    @cached_property
    def transcript(self) -> Transcript:
        """The debate as it was when this step began."""
        state = self._state
        turns = [turn for turn in self.turns if turn.chosen and not turn.escalated]
        progress = (self.round, state["roster"], state["stop_reason"])
        asides = [Aside(**aside) for aside in state["asides"]]
        return Transcript(
            self.task, self.settings, self._team, turns, self._spent_before, *progress, asides
        )

    @property
    def usage(self) -> Usage:
        """What the debate has spent, this step's calls included."""
        return Usage.total([self._spent_before, *self._usage])

    def left_of(self, allowance: Allowance) -> Allowance:
        return self._less(allowance, Usage.total(self._usage)) if self._usage else allowance

    def for_agents(self) -> Allowance:
        """What a round's replies may spend, which leaves room for any judge of them."""
        allowance = self.allowance
        judges = (self.settings.answer_type == "open") + self.policy.consults
        for _ in range(judges if self.settings.agents > 1 else 0):
            if allowance.calls > 1 or self._state["turns"]:
                allowance = allowance.holding_back(JUDGE_SHARE)
        return allowance

    def model(self, helper: str) -> Model:
        """A helper such as the judge, or a bound model, by name; or else the first agent's."""
        models = self.resources.models | self.resources.helpers
        return models.get(helper) or models[self._team[0]]

    def seats(self) -> list[Seat]:
        """A plain seat for each agent. Models and fixed strategies take seats in turn."""
        return [self.transcript.seat(agent) for agent in range(1, self.settings.agents + 1)]

    def emit(self, event: str, **fields: Any) -> None:
        """Send an event to the `custom` stream."""
        get_stream_writer()({"event": event, **fields})

    def note(self, text: str, code: NoteCode = "other") -> None:
        """Say in the result that something did not go to plan."""
        self._notes[text] = code
        self.emit("note", text=text)

    def aside(self, kind: str, text: str, about: str | None = None) -> None:
        """Keep a text that was written outside the agents' turns, such as a summary."""
        usage, self._accounted = Usage.total(self._usage[self._accounted :]), len(self._usage)
        aside = Aside(kind=kind, round=self.round, text=text, usage=usage, about=about)
        self._asides.append(aside.model_dump())
        self.emit("aside", **self._asides[-1])

    async def call(
        self,
        prompt: str | Sequence[BaseMessage],
        *,
        model: Model | None = None,
        sample: Sequence[int] = (),
        tools: Sequence[BaseTool] = (),
        labels: Data | None = None,
        allowance: Allowance | None = None,
        offer: Offer | None = None,
        on_token: TokenSink | None = None,
        one_of: Sequence[str] = (),
        most_tokens: int | None = None,
        is_optional: bool = False,
        embedder: Model | None = None,
    ) -> Reply:
        """Make one model call: limited, retried, stored, budgeted and counted.

        Calls with the same prompt give different replies only if `sample` differs.
        Raises `CallError` if the call fails or the budget cannot afford it. A call that
        `is_optional` is not streamed, and the debate does not stop for want of a budget for it.
        """
        model, labels = model or self.model("agent"), labels or {}
        messages = prompt
        if isinstance(messages, str):
            messages = attached_to([HumanMessage(messages)], self.brief.attachments)
        left = self.left_of(allowance or self.allowance)
        place = [self.task["question"], self.attempt, labels.get("round", self.round), *sample]
        seed = int(digest([self.settings.seed, *place])[:8], 16) >> 1
        try:
            cap_hosted = self.resources.settings.cap_hosted
            request = request_for(
                model, messages, tools, seed, self.settings, left, offer or Offer(), cap_hosted
            )
            request = replace(request, one_of=one_of, embedder=embedder)
            if most_tokens and (request.max_tokens or 0) > most_tokens:
                request = replace(request, max_tokens=most_tokens, whole=False)
            streamed = "agent" in labels and self.settings.stream_tokens and not is_optional
            reply = await self._send(model, request, labels, left, on_token, streamed)
        except OverBudgetError as error:
            self.stopped = self.stopped if is_optional else error.reason
            raise
        except CallError as error:
            self._failed += not isinstance(error, ContextOverflowError | FilteredError)
            raise
        self._usage.append(Usage.of(model.name, reply.tokens, reply.estimated))
        for note in reply.notes:
            self.note(note, "model")
        return reply.model_copy(update={"text": without_thinking(reply.text).strip()})

    async def ask(
        self,
        template: str,
        variables: Data,
        *,
        postscript: str = "",
        earlier: Sequence[Exchange] = (),
        then: Sequence[BaseMessage] = (),
        attachments: Sequence[Block] | None = None,
        **options: Any,
    ) -> Reply:
        """`call` with a template, whose history is shortened until the prompt fits the model."""
        options["labels"] = {"template": template, "round": self.round, **options.get("labels", {})}
        refused: Sequence[BaseMessage] = ()
        prompt = Prompt(template, variables, postscript, earlier)
        for keep in SHORTER:
            messages = self.messages(prompt, keep, attachments, options.get("model"))
            if messages == refused:
                continue
            try:
                reply = await self.call([*messages, *then], **options)
                return reply.model_copy(update={"shortened": bool(refused)})
            except ContextOverflowError as error:
                refused, overflow = messages, error
        raise ContextOverflowError(
            f"{overflow} The question is never shortened: send less, lower --max-tokens, or use "
            "a model with a longer context."
        )

    def messages(
        self,
        prompt: Prompt,
        keep: float = 1.0,
        attachments: Sequence[Block] | None = None,
        model: Model | None = None,
    ) -> list[BaseMessage]:
        """A prompt as it is sent. The attachments go with the message that poses the problem."""
        task, history = self.task, self.brief.history
        # An agent gets the conversation as messages. A helper is no party to it, and has it quoted.
        if history and "agent" in prompt.variables:
            history = as_messages(history, bool(model and model.reads_only_text))
            task = task | {"conversation": ""}
        else:
            history = []
        opening, sequel = self.resources.prompts.chat(prompt, task, keep, history)
        attachments = self.brief.attachments if attachments is None else attachments
        return [*attached_to(opening, attachments), *sequel]

    async def consult(
        self,
        helper: str,
        template: str,
        variables: Data,
        sample: Sequence[int] = (),
        allowance: Allowance | None = None,
        **options: Any,
    ) -> Reply | None:
        """`ask` a helper model for something that the debate can do without, if the call fails."""
        if not self._state["turns"]:
            allowance = self.allowance.holding_back(OPENING_SHARE)
        options |= {"model": self.model(helper), "sample": sample, "allowance": allowance}
        try:
            reply = await self._ask_helper(template, variables, options)
        except CallError as error:
            self.note(f"The {template} step was skipped: {error}", "helper")
            return None
        if reply.withheld:
            self.note(f"The {template} step was skipped: {reply.withheld}", "helper")
            return None
        if reply.shortened:
            self.note(f"The history was shortened to fit the {template} prompt.", "helper")
        if reply.cut_off:
            self.note(f"The reply to the {template} prompt was cut off.", "helper")
        return reply

    def absorb(self, usage: Usage, failed_calls: int) -> None:
        """Count calls that another graph made on this step's behalf."""
        self._usage.append(usage)
        self._failed += failed_calls

    def update(self) -> Data:
        """What this step has added to the state."""
        usage = Usage.total(self._usage).model_dump() if self._usage else None
        added = {
            "usage": usage,
            "notes": list(self._notes),
            "note_codes": self._notes,
            "asides": self._asides,
            "failed_calls": self._failed,
        }
        return {key: value for key, value in added.items() if value}

    async def _ask_helper(self, template: str, variables: Data, options: Data) -> Reply:
        """Ask a helper, and again without the attachments if it cannot take them."""
        try:
            return await self.ask(template, variables, **options)
        except AttachmentError as error:
            if options["model"].name in self._team:
                raise
            self.note(f"The {template} step went without the attachments. {error}", "helper")
            return await self.ask(template, variables, attachments=(), **options)

    def _less(self, allowance: Allowance, spent: Usage) -> Allowance:
        cost = self.resources.cost_of(spent) if self.settings.budget_cost else None
        return allowance.less(spent, cost or 0)

    async def _send(
        self,
        model: Model,
        request: Request,
        labels: Data,
        allowance: Allowance,
        sink: TokenSink | None,
        streamed: bool,
    ) -> Reply:
        def on_token(text: str) -> None:
            if text:
                write({"event": "token", **labels, "text": text})

        write = get_stream_writer()
        config = merge_configs(
            self.config, {"tags": [] if streamed else [TAG_NOSTREAM], "metadata": labels}
        )
        with time_in_queue() as wait:
            try:
                async with allowance.in_time():
                    sink = on_token if streamed else sink
                    return await self.resources.caller.call(model, request, config, sink)
            except OverBudgetError:
                if wait.seconds > QUEUED_SHARE * (self.settings.budget_seconds or 0):
                    self.note(QUEUED, "queued")
                raise
