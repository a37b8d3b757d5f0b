"""What a replayed debate would have cost."""

from collections.abc import Iterable, Sequence

from moot.records import Aside, Tokens, Turn, Usage


class Ledger:
    """What was spent, less the turns and asides that the replay did without."""

    def __init__(self, spent: Usage, turns: Sequence[Turn], asides: Sequence[Aside]) -> None:
        self._spent, self._asides = spent, asides
        self._untaken = {id(turn): turn for turn in turns}
        self._consulted: list[Aside] = []

    def charge(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._untaken.pop(id(turn), None)

    def consulted(self, about: str) -> Aside | None:
        """A rule's recorded call, which is then charged."""
        aside = next((aside for aside in self._asides if aside.about == about), None)
        self._consulted += [aside] if aside else []
        return aside

    def asides(self, round: int) -> list[Aside]:
        """Those that a debate which got as far as this round would have written."""
        return [a for a in self._asides if a.about is None and a.round <= round] + self._consulted

    def usage(self, round: int) -> Usage:
        written = self.asides(round)
        unwritten = (aside for aside in self._asides if aside not in written)
        saved = [(turn.model, turn.tokens) for turn in self._untaken.values()]
        saved += [
            item for aside in unwritten if aside.usage for item in aside.usage.by_model.items()
        ]
        if not saved:
            return self._spent
        refunds = (Usage.of(model, _negated(tokens)) for model, tokens in saved)
        usage = Usage.total([self._spent, *refunds])
        usage.by_model = {model: tokens for model, tokens in usage.by_model.items() if tokens.calls}
        return usage


def _negated(tokens: Tokens) -> Tokens:
    return Tokens(**{name: -count for name, count in tokens})
