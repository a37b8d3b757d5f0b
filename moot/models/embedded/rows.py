"""One job's progress through a batch: its own sampling, stopping and streaming."""

from base64 import b64encode
from typing import Any

import torch
from transformers import TopPLogitsWarper

from moot.errors import CallError, ContextOverflowError
from moot.models.embedded.attention import RowCache
from moot.models.embedded.jobs import Completion, Job
from moot.models.embedded.loading import for_template

LEAST_ROOM = 128
"""A prompt must leave room for this many tokens of reply, or for the cap if that is less."""


class BatchRow:
    def __init__(self, job: Job, tokenizer: Any, stops: set[int], window: int) -> None:
        self.job = job
        self.prompt: list[int] = tokenizer.apply_chat_template(
            for_template(job.messages, tokenizer), add_generation_prompt=True, return_dict=False
        )
        self.written: list[int] = []
        if job.reply is not None:  # What does not fit is cut from the start, far from the answer.
            self.written = tokenizer.encode(job.reply, add_special_tokens=False)[-(window // 2) :]
            self.written.append(tokenizer.eos_token_id)  # A last token is never fed to the model.
            self.prompt = self.prompt[len(self.written) - window :]
        self.room = min(job.max_tokens, window - len(self.prompt))
        if self.room < min(job.max_tokens, LEAST_ROOM):
            raise ContextOverflowError(
                f"The prompt has {len(self.prompt)} tokens, and the model's context is {window}."
            )
        self.tokenizer = tokenizer
        self.cache = RowCache()
        self._stops = stops
        self._random = torch.Generator().manual_seed(job.seed)
        self._streamed = 0
        self._state_sum = torch.zeros(())
        self._gathered = 0
        self._allowed = [tokenizer.encode(text, add_special_tokens=False) for text in job.one_of]

    @property
    def done(self) -> bool:
        return self.job.future.done()

    @property
    def tokens(self) -> list[int]:
        return self.prompt + self.written

    def advance(self, scores: torch.Tensor) -> int:
        """Draw the next token from this row's own generator, whatever else is in the batch."""
        if self.fail_on_overflow(scores):
            return 0
        token = self._draw(self._constrained(scores.float().cpu()))
        self.written.append(token)
        ended = token in self._stops or len(self.written) >= self.room
        if ended or self.job.on_text:
            text: str = self.tokenizer.decode(self.written, skip_special_tokens=True)
            # A character can span tokens, and decodes as U+FFFD until it is whole.
            if self.job.on_text and (ended or not text.endswith("\ufffd")):
                self.job.on_text(text[self._streamed :])
                self._streamed = len(text)
            if ended:
                cut_off = token not in self._stops
                self.finish(text, cut_off)
        return token

    def gather(self, states: torch.Tensor, start: int) -> None:
        """Add up the reply's hidden states, from those of the tokens at `start` and after."""
        new = states[max(0, len(self.prompt) + self._gathered - start) :]
        self._state_sum = self._state_sum + new.float().sum(0)
        self._gathered += len(new)

    def finish(self, text: str, cut_off: bool = False) -> None:
        vector = None
        if self._gathered:
            most = torch.finfo(torch.float16).max
            mean = (self._state_sum / self._gathered).nan_to_num().clamp(-most, most)
            vector = b64encode(mean.cpu().numpy().astype("<f2").tobytes()).decode()
        self.job.finish(Completion(text, len(self.prompt), len(self.written), cut_off, vector))

    def fail_on_overflow(self, scores: torch.Tensor) -> bool:
        """End this row if no token can be drawn. A score of -inf only rules out its own token."""
        if scores.max().isfinite():  # One NaN makes the maximum NaN.
            return False
        self.job.finish(
            CallError(
                "The model's scores are not finite, as happens when they overflow float16. "
                'Set dtype = "bfloat16" or "float32" in its [models.NAME] table. '
                "If one of those is in use, its weights or its adapter are damaged."
            )
        )
        return True

    def _constrained(self, scores: torch.Tensor) -> torch.Tensor:
        """Rule out every token that leads away from the allowed replies."""
        if not self._allowed:
            return scores
        count, tokens = len(self.written), set[int]()
        for reply in self._allowed:
            if reply[:count] == self.written:
                tokens.update(reply[count : count + 1] or self._stops - {None})
        kept = torch.tensor(sorted(tokens))
        return torch.full_like(scores, -torch.inf).index_copy_(0, kept, scores[kept])

    def _draw(self, scores: torch.Tensor) -> int:
        if self.job.temperature == 0:
            return int(scores.argmax())
        scores = scores / self.job.temperature
        if self.job.top_p < 1:
            scores = TopPLogitsWarper(self.job.top_p)(None, scores[None])[0]
        # Inverting the cumulative distribution costs one random number, not one for each token.
        cumulative = scores.softmax(-1).cumsum(-1)
        point = torch.rand(1, generator=self._random) * cumulative[-1]
        return min(int(torch.searchsorted(cumulative, point, right=True)), len(scores) - 1)
