"""Adapt a request between tries, and build the final reply from them."""

import logging
from dataclasses import replace

from moot.errors import ContextOverflowError
from moot.models.attachments import AttachmentError, attachments_in, named
from moot.models.model import AFTER_TOOLS, SYSTEM, Model, Request
from moot.models.provider_errors import Fault
from moot.models.reasoning_budget import NO_CAP, ReasoningBudget
from moot.models.refused_parameters import CAPS, OptionSearch, named_in
from moot.models.replies import AbortedError, Reply, estimate_prompt
from moot.records import Tokens

log = logging.getLogger("moot")


class Attempts:
    def __init__(self, model: Model, request: Request) -> None:
        self._model, self._request = model, request
        room = request.room
        if window := model.settings.context_window:
            room = min(room, window - estimate_prompt(request.messages, request.tools))
        self._budget = ReasoningBudget(model.thinking, request.max_tokens, room, request.whole)
        values = {"temperature": request.temperature, "max_tokens": request.max_tokens}
        options = model.options(replace(request, max_tokens=self._cap))
        self._search = OptionSearch(model.refusals, options, values)
        self._discarded = Tokens()
        self._cut_short: Reply | None = None

    @property
    def request(self) -> Request:
        """The request as it is to be sent next."""
        return replace(self._request, max_tokens=self._cap, without=self._search.without)

    @property
    def _cap(self) -> int | None:
        raised = self._budget.raised
        return None if raised == NO_CAP else raised or self._request.max_tokens

    def reuse(self, stored: Reply) -> Reply | None:
        """Return a stored reply, unless it is over this call's cap or this call could finish it."""
        reply, request = self._model.thinking.remove_from(stored), self._request
        cap = request.max_tokens
        if cap and not request.room and reply.raised_cap == NO_CAP and reply.output_tokens > cap:
            return None
        is_lacking = request.whole or not (reply.text or reply.tool_calls)
        if is_lacking and self._budget.could_improve(reply):
            return None
        return self._explain_if_empty(reply)

    def after(self, outcome: Reply | Fault) -> Reply | None:
        """Return the finished reply, or None to try again. Raise if no further try could work."""
        if isinstance(outcome, Reply):
            return self._accept(outcome)
        if isinstance(outcome.error, AbortedError):
            self._discard(outcome.error.tokens)
        if outcome.retryable or self._adapt(outcome):
            return None
        refused = outcome.rejection or isinstance(outcome.error, ContextOverflowError)
        if self._cut_short and refused:  # The service takes no higher cap.
            return self._finished(self._cut_short)
        attached = attachments_in(self._request.messages)
        if attached and outcome.rejection:
            raise AttachmentError(
                f"{self._model.name} refused a request with {named(attached)}. Use a model that "
                f"takes them, or leave them out. {outcome.error}"
            )
        raise outcome.error

    def _accept(self, reply: Reply) -> Reply | None:
        self._search.succeeded()
        self._budget.remember_cap()
        reply = self._model.thinking.remove_from(reply)
        reply.raised_cap = self._budget.raised
        if reply.withheld or not self._budget.raise_cap(reply):
            return self._finished(reply)
        log.info("A reply used up the cap of %s, so it is raised.", self._model.name)
        self._discard(reply.tokens)
        self._cut_short = reply.model_copy(
            update={"input_tokens": 0, "output_tokens": 0, "cached_tokens": 0}
        )
        return None

    def _discard(self, paid: Tokens) -> None:
        self._discarded.add(paid)
        self._budget.spend(paid)

    def _adapt(self, fault: Fault) -> bool:
        """Change the request to one that the service might take. Return whether there is one."""
        if fault.rejection is None:
            return isinstance(fault.error, ContextOverflowError) and self._budget.halve_cap()
        if self._budget.raised and CAPS.intersection(named_in(fault.rejection)):
            return self._budget.halve_cap()
        if not self._search.try_another(fault.rejection):
            return self._budget.halve_cap()
        left_out = ", ".join(sorted(self._search.without))
        log.warning("%s Trying without %s.", fault.error, left_out)
        return True

    def _finished(self, reply: Reply) -> Reply:
        name = self._model.name
        notes = [_refusal_note(name, option) for option in self._search.losses]
        if reply.raised_cap and not self._request.whole:
            notes.append(f"{name} thinks before it replies, so its max_tokens was raised.")
        totals = {
            "input_tokens": reply.input_tokens + self._discarded.input_tokens,
            "output_tokens": reply.output_tokens + self._discarded.output_tokens,
            "cached_tokens": reply.cached_tokens + self._discarded.cached_tokens,
            "notes": [*reply.notes, *notes],
        }
        return self._explain_if_empty(reply.model_copy(update=totals))

    def _explain_if_empty(self, reply: Reply) -> Reply:
        if not reply.is_empty:
            return reply
        name = self._model.name
        reason = f"{name} gave an empty reply."
        if reply.cut_off:
            reason = f"{name} used up max_tokens on thinking, and never replied. Raise max_tokens."
        return reply.model_copy(update={"withheld": reason})


def _refusal_note(name: str, option: str) -> str:
    remedy = "joined to the one beside it" if option in (SYSTEM, AFTER_TOOLS) else "left out"
    return f"{name} refused a request with {option}, so that was {remedy}."
