"""What a node works with: the settings in force, and the counted model call."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.constants import TAG_NOSTREAM

from moot.answers import without_thinking
from moot.errors import CallError, ContextOverflowError
from moot.files import digest
from moot.models import Model, Reply, Request, estimate_prompt
from moot.records import Aside, StopReason, Usage
from moot.runtime.budget import Allowance, OverBudgetError
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState, Seat
from moot.settings import MethodSettings

SHORTER = (1.0, 0.6, 0.35, 0.2, 0.1, 0.03, 0.005)
"""The shares of a history to try keeping, in turn, until the prompt fits."""
OPENING_SHARE = 2 / 3
"""The share of a budget that steps before the first round leave to the agents."""
JUDGE_SHARE = 1 / 2
"""The share that a round of open replies leaves for the judge, who reads them all."""
STRUCTURE_SHARE = 1 / 3
"""The share of what is left that each step holds back for a structured reply."""

StepFunction = Callable[[Any, "Step"], Awaitable[Data | None]]
"""Takes a `DebateState`, or a method's extension of it, and returns an update."""


class Step:
    """One run of one node. Its calls, notes and asides are added to the node's update."""

    def __init__(self, resources: Resources, state: DebateState, config: RunnableConfig) -> None:
        self.resources = resources
        self.config = config
        self.task = state["task"]
        values = dict(state["settings"])
        self._team: list[str] = values.pop("model")
        self.settings = MethodSettings.model_construct(**values)
        self.round = state["round"]
        self.attempt = state["attempt"]
        self.stopped: StopReason | None = None
        """The budget that refused one of this step's calls, if any did."""
        self.remaining = Allowance.of(self.settings, state["started"]).less(Usage(**state["usage"]))
        self.allowance = self.remaining
        if resources.schema:
            self.allowance = self.allowance.holding_back(STRUCTURE_SHARE)
        self._opening = not state["turns"]
        self._usage: list[Usage] = []
        self._failed = 0
        self._notes: list[str] = []
        self._asides: list[Data] = []

    @property
    def unspent(self) -> Allowance:
        return self.allowance.less(Usage.total(self._usage))

    def for_agents(self) -> Allowance:
        """What a round's replies may spend, which leaves room for the judge of open answers."""
        judged = self.settings.answer_type == "open" and self.settings.agents > 1
        keep_back = judged and (self.allowance.calls > 1 or not self._opening)
        return self.allowance.holding_back(JUDGE_SHARE) if keep_back else self.allowance

    def model(self, helper: str) -> Model:
        """A helper such as the judge, or a bound model, by name; or else the first agent's."""
        models = self.resources.models | self.resources.helpers
        return models.get(helper) or models[self._team[0]]

    def seats(self) -> list[Seat]:
        """A plain seat for each agent. The models of a mixed team take seats in turn."""
        team = self._team
        return [Seat(i + 1, team[i % len(team)]) for i in range(self.settings.agents)]

    def emit(self, event: str, **fields: Any) -> None:
        """Send an event to the `custom` stream."""
        get_stream_writer()({"event": event, **fields})

    def note(self, text: str) -> None:
        """Say in the result that something did not go to plan."""
        self._notes.append(text)
        self.emit("note", text=text)

    def aside(self, kind: str, text: str) -> None:
        """Keep a text that was written for the coming round, such as a summary."""
        self._asides.append(Aside(kind=kind, round=self.round, text=text).model_dump())
        self.emit("aside", **self._asides[-1])

    async def call(
        self,
        prompt: str | Sequence[BaseMessage],
        *,
        model: Model | None = None,
        sample: Sequence[int] = (),
        tools: Sequence[BaseTool] = (),
        labels: Data | None = None,
    ) -> Reply:
        """Make one model call: limited, retried, stored, budgeted and counted.

        Calls with the same prompt give different replies only if `sample` differs.
        Raises `CallError` if the call fails or the budget cannot afford it.
        """
        model = model or self.model("agent")
        messages = [HumanMessage(prompt)] if isinstance(prompt, str) else prompt
        allowance = self.unspent
        try:
            request = self._request(model, messages, sample, tools, allowance)
            reply = await self._send(model, request, labels or {}, allowance)
        except OverBudgetError as error:
            self.stopped = error.reason
            raise
        except CallError as error:
            self._failed += not isinstance(error, ContextOverflowError)
            raise
        spent = reply.tokens
        self._usage.append(
            Usage(**spent.model_dump(), by_model={model.name: spent}, estimated=reply.estimated)
        )
        return reply.model_copy(update={"text": without_thinking(reply.text).strip()})

    async def ask(
        self, template: str, variables: Data, *, then: Sequence[BaseMessage] = (), **options: Any
    ) -> Reply:
        """`call` with a template, whose history is shortened until the prompt fits the model."""
        options["labels"] = {"template": template, "round": self.round, **options.get("labels", {})}
        refused: Sequence[BaseMessage] = ()
        for keep in SHORTER:
            messages = self.resources.prompts.messages(template, keep, **self.task, **variables)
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

    async def consult(
        self, helper: str, template: str, variables: Data, sample: Sequence[int] = ()
    ) -> Reply | None:
        """`ask` a helper model for something that the debate can do without, if the call fails."""
        whole = self.allowance
        if self._opening:
            self.allowance = whole.holding_back(OPENING_SHARE)
        try:
            reply = await self.ask(template, variables, model=self.model(helper), sample=sample)
        except CallError as error:
            self.note(f"The {template} step was skipped: {error}")
            return None
        finally:
            self.allowance = whole
        if reply.shortened:
            self.note(f"The history was shortened to fit the {template} prompt.")
        if reply.cut_off:
            self.note(f"The reply to the {template} prompt was cut off.")
        return reply

    def update(self) -> Data:
        """What this step has added to the state."""
        usage = Usage.total(self._usage).model_dump() if self._usage else None
        added = {
            "usage": usage,
            "notes": self._notes,
            "asides": self._asides,
            "failed_calls": self._failed,
        }
        return {key: value for key, value in added.items() if value}

    def _request(
        self,
        model: Model,
        messages: Sequence[BaseMessage],
        sample: Sequence[int],
        tools: Sequence[BaseTool],
        allowance: Allowance,
    ) -> Request:
        def sampling(name: str) -> Any:
            if (own := getattr(model.settings, name)) is not None:
                return None if own == "none" else own
            given = name in self.settings.model_fields_set
            return getattr(self.settings, name) if given or not model.borrowed else None

        place = [self.settings.seed, self.task["question"], self.attempt, self.round, *sample]
        seed = int(digest(place)[:8], 16) >> 1
        request = Request(messages, seed, sampling("temperature"), sampling("max_tokens"), tools)
        window = model.settings.context_window
        size = estimate_prompt(messages, tools) if window or allowance.tokens < math.inf else 0
        if window and size + (request.max_tokens or 0) > window:
            raise ContextOverflowError(
                f"The prompt and reply exceed {model.name}'s {window} tokens."
            )
        return replace(request, max_tokens=allowance.reply_cap(size, request.max_tokens))

    async def _send(
        self, model: Model, request: Request, labels: Data, allowance: Allowance
    ) -> Reply:
        def on_token(text: str) -> None:
            write({"event": "token", **labels, "text": text})

        write = get_stream_writer()
        streamed = "agent" in labels and self.settings.stream_tokens
        config = merge_configs(
            self.config, {"tags": [] if streamed else [TAG_NOSTREAM], "metadata": labels}
        )
        async with allowance.in_time():
            sink = on_token if streamed else None
            return await self.resources.caller.call(model, request, config, sink)
