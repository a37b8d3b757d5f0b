"""What a replayed debate would have cost."""

from collections.abc import Iterable, Sequence

from moot.records import Aside, Tokens, Turn, Usage

PROMPT_CHARS = 250
"""About what a template adds to a question."""


class Ledger:
    """It starts from what was spent on neither turns nor asides, such as on strategies."""

    def __init__(self, spent: Usage, turns: Sequence[Turn], asides: Sequence[Aside]) -> None:
        self._estimated, self._asides = spent.estimated, asides
        self._by_model = {model: tokens.model_copy() for model, tokens in spent.by_model.items()}
        self._consulted: list[Aside] = []
        for turn in turns:
            self._book(turn.model, turn, -1)
        for aside in asides:
            for model, tokens in aside.usage.by_model.items() if aside.usage else ():
                self._book(model, tokens, -1)

    def charge(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._book(turn.model, turn, 1)

    def consulted(self, about: str) -> Aside | None:
        """A rule's recorded call, which is then charged."""
        aside = next((aside for aside in self._asides if aside.about == about), None)
        self._consulted += [aside] if aside else []
        return aside

    def asides(self, round: int) -> list[Aside]:
        """Those that a debate which got as far as this round would have written."""
        return [a for a in self._asides if a.about is None and a.round <= round] + self._consulted

    def usage(self, round: int) -> Usage:
        spent = self._by_model.items()
        parts = [
            Usage.of(model, tokens, self._estimated) for model, tokens in spent if tokens.calls
        ]
        return Usage.total([*parts, *(aside.usage for aside in self.asides(round) if aside.usage)])

    def _book(self, model: str, tokens: Tokens | Turn, sign: int) -> None:
        account = self._by_model.get(model) or self._by_model.setdefault(model, Tokens())
        account.calls += sign * tokens.calls
        account.input_tokens += sign * tokens.input_tokens
        account.output_tokens += sign * tokens.output_tokens


def apportion(spent: Usage, turns: Sequence[Turn], question: str) -> None:
    """Moot 0.1 recorded no turn's tokens, so share out each model's by the length of the texts."""
    said = {(turn.round, turn.agent): len(turn.text) for turn in turns if turn.chosen}
    for model, total in spent.by_model.items():
        own = [turn for turn in turns if turn.model == model and not turn.error]
        heard = [sum(said[turn.round - 1, agent] for agent in turn.heard) for turn in own]
        read = [PROMPT_CHARS + len(question) + length for length in heard]
        written = [1 + len(turn.text) for turn in own]
        share = len(own) / max(total.calls, len(own), 1)  # The rest went to helpers and tools.
        for turn, input_chars, output_chars in zip(own, read, written, strict=True):
            turn.calls = min(1, total.calls)
            turn.input_tokens = int(share * total.input_tokens * input_chars / sum(read))
            turn.output_tokens = int(share * total.output_tokens * output_chars / sum(written))
