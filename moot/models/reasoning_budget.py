"""Raise the token cap for a model that thinks, and separate its thinking from its reply."""

import math
from dataclasses import dataclass

from moot.models.replies import Reply
from moot.records import Tokens
from moot.thinking import closes_unopened, has_marks, thinking_in, without_thinking

THINKING_CAPS = (8192, 32_768)
NO_CAP = 2**31
"""Stands for a cap that is not sent."""


@dataclass
class Thinking:
    """What has been seen of a model's thinking."""

    unopened: bool = False
    """Its replies begin inside thinking, with no tag to show it."""
    cap: int = 0
    """The largest cap it has needed. Calls start there, so as not to pay for a try that fails."""

    def remove_from(self, reply: Reply) -> Reply:
        """Move a reply's thinking out of its text, and note whether it began with no tag."""
        self.unopened |= closes_unopened(reply.text)
        marked = has_marks(reply.text)
        never_closed = self.unopened and reply.cut_off and not (marked or reply.thought)
        text = "" if never_closed else without_thinking(reply.text)
        hidden = reply.cut_off and not text and not reply.tool_calls
        thought = reply.thought or marked or hidden
        inline = reply.text.strip() if never_closed else thinking_in(reply.text) if marked else ""
        thinking = "\n\n".join(filter(None, [reply.thinking, inline]))
        return reply.model_copy(update={"text": text, "thought": thought, "thinking": thinking})


class ReasoningBudget:
    """One call's token cap, which may rise from the request's own up to `room`."""

    def __init__(self, known: Thinking, asked: int | None, room: float, whole: bool) -> None:
        """With `whole`, any reply may pass the request's cap. Otherwise only thinking may."""
        self._known, self._asked, self._room = known, asked or 0, room if asked else 0
        self._too_low, self._whole = 0, whole
        self.raised = NO_CAP if whole and room == math.inf else self._above_asked(known.cap)
        """The cap of the next try, if it is not the request's."""

    def could_improve(self, reply: Reply) -> bool:
        """Whether this reply was cut short by a cap that can be raised."""
        had = reply.raised_cap or self._asked
        may_rise = reply.thought or self._whole
        return reply.cut_off and may_rise and min(self._room, THINKING_CAPS[-1]) > had

    def spend(self, discarded: Tokens) -> None:
        self._room -= discarded.total_tokens
        self.raised = self._above_asked(self.raised or 0)

    def raise_cap(self, reply: Reply) -> bool:
        """Raise the cap, if this reply is worth discarding for a longer one."""
        had = reply.raised_cap or self._asked
        left = self._room - reply.tokens.total_tokens
        if not self.could_improve(reply) or left <= had:
            return False
        self._too_low = had
        self.raised = self._above_asked(next(cap for cap in THINKING_CAPS if cap > had))
        return True

    def halve_cap(self) -> bool:
        """Halve a raised cap that was refused, unless half is known to be too little."""
        if not self.raised or self.raised == NO_CAP or self.raised // 2 <= self._too_low:
            return False
        self._room = self.raised // 2
        self.raised = self._above_asked(self.raised)
        return True

    def remember_cap(self) -> None:
        """Have the model's later calls start from the cap that this one ended with."""
        if self.raised != NO_CAP:
            self._known.cap = max(self._known.cap, self.raised or 0)

    def _above_asked(self, wanted: int) -> int | None:
        cap = int(min(wanted, self._room))
        return cap if cap > self._asked else None
