"""Counting votes, which costs no call."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from moot.policies.transcript import Transcript, Verdict
from moot.records import Turn

ROUNDING = 1e-9
"""Sums of weights that differ by less are equal."""
TIED_CALL = "The vote on the next action was a tie, so another may be as good as this call."

Count = Callable[[Sequence[Turn], Sequence[float], Sequence[Turn]], Verdict]
"""From the ballots, their weights and every turn so far, to a verdict."""


@dataclass(frozen=True)
class Tally:
    """Counts a transcript's votes, with each agent's weight."""

    weights: tuple[float, ...] = (1.0,)
    """They take seats in turn, as models do."""
    all_rounds: bool = False
    among_texts: Callable[..., Verdict] | None = None
    """How to count replies that are not tool calls, if not whole: a `Count`, given the form."""

    def __call__(self, transcript: Transcript) -> Verdict:
        ballots = self.ballots(transcript)
        weights = list(map(self.weight_of, ballots))
        among_texts = partial(self.among_texts, transcript.form) if self.among_texts else count
        return count_actions(ballots, weights, transcript.turns, among_texts)

    def weight_of(self, turn: Turn) -> float:
        return self.weight(turn.agent) if turn.weight is None else turn.weight

    def weight(self, agent: int) -> float:
        return self.weights[(agent - 1) % len(self.weights)]

    @property
    def average(self) -> float:
        return sum(self.weights) / len(self.weights)

    def ballots(self, transcript: Transcript) -> list[Turn]:
        if self.all_rounds:
            return list(transcript.turns)
        return last_ballots(transcript) if transcript.stop_reason else transcript.current


def count(ballots: Sequence[Turn], weights: Sequence[float], history: Sequence[Turn]) -> Verdict:
    """Count the ballots. A tie goes to most support over all rounds, then the lowest agent."""
    totals: dict[int, float] = {}
    voters: dict[int, list[Turn]] = {}
    for turn, weight in zip(ballots, weights, strict=True):
        if turn.group is not None and weight:
            totals[turn.group] = totals.get(turn.group, 0.0) + weight
            voters.setdefault(turn.group, []).append(turn)
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    if not ranked:
        return Verdict(ballots=ballots)

    leaders = [group for group in totals if totals[ranked[0]] - totals[group] < ROUNDING]
    if len(leaders) > 1:
        support = Counter(turn.group for turn in history)
        winner = max(leaders, key=support.__getitem__)
        ranked.sort(key=lambda group: group != winner)
    scores: dict[str, float] = {}
    for group in ranked:
        answer = commonest_form(voters[group])
        # `8 pears` and `8 plums` are both `8`, and need a name each.
        name = (voters[group][0].wording or answer) if answer in scores else answer
        scores.setdefault(name, totals[group])
    runner_up = totals[ranked[1]] if ranked[1:] else 0.0
    return Verdict(
        answer=next(iter(scores)),
        scores=scores,
        supporters=voters[ranked[0]],
        ballots=ballots,
        margin=totals[ranked[0]] - runner_up,
        tie=len(leaders) > 1,
    )


def count_actions(
    ballots: Sequence[Turn],
    weights: Sequence[float],
    history: Sequence[Turn],
    among_texts: Count = count,
) -> Verdict:
    """Count in two steps: which tools to call, if any, and then the winners' arguments."""
    if not any(turn.proposed for turn in ballots):
        return among_texts(ballots, weights, history)
    kinds = list(dict.fromkeys(map(_tools_of, [*ballots, *history])))

    def pooled(turns: Sequence[Turn]) -> list[Turn]:
        return [
            turn.model_copy(update={"group": kinds.index(_tools_of(turn))})
            if is_text(turn) or turn.group is not None
            else turn
            for turn in turns
        ]

    action = count(pooled(ballots), weights, pooled(history))
    scores = count(ballots, weights, history).scores
    if not action.supporters:
        return replace(action, ballots=ballots, scores=scores)
    tools = _tools_of(action.supporters[0])
    of_winners = [w * (_tools_of(turn) == tools) for turn, w in zip(ballots, weights, strict=True)]
    won = (count if tools else among_texts)(ballots, of_winners, history)
    margin, tie = min(action.margin, won.margin), action.tie or won.tie
    notes = [TIED_CALL] if tools and tie else []
    return replace(won, scores=scores, margin=margin, tie=tie, notes=notes)


def is_text(turn: Turn) -> bool:
    return bool(turn.text) and not turn.proposed and not turn.rejected


def _tools_of(turn: Turn) -> frozenset[str]:
    return frozenset(call["name"] for call in turn.proposed)


def after_each_round(rounds: Sequence[Sequence[Turn]]) -> Iterator[Verdict]:
    """The plain vote of each round, had the debate ended there."""
    history: list[Turn] = []
    for ballots in rounds:
        history += ballots
        yield count(ballots, [1.0] * len(ballots), history)


def answer_of(turn: Turn) -> str:
    """A turn's short answer or, for an open answer, its whole reply."""
    return turn.answer or turn.text


def commonest_form(turns: Sequence[Turn]) -> str:
    """How most of a group wrote its answer. Of equally common forms, the fullest."""
    if turns[0].answer is None:
        return turns[0].text
    counts = Counter(map(answer_of, turns))
    return min(counts, key=lambda form: (-counts[form], -len(form.split()), len(form), form))


def last_ballots(transcript: Transcript) -> list[Turn]:
    """The turns that vote: the last round's, unless a budget cut it or it has no answers."""
    rounds = transcript.rounds()
    text_counts = transcript.task.get("actions") and transcript.settings.answer_type != "open"

    def votes(turn: Turn) -> bool:
        return turn.group is not None or bool(text_counts and is_text(turn))

    voting = [turns for turns in rounds if any(map(votes, turns))]
    if not voting or (voting[-1] is rounds[-1] and not transcript.out_of_budget):
        return rounds[-1] if rounds else []
    if transcript.settings.answer_type == "open":  # A judge's groups hold within one round.
        return max(reversed(voting), key=len)
    ranked = sorted(transcript.turns, key=lambda t: (t.agent, votes(t), t.round))
    return list({turn.agent: turn for turn in ranked}.values())
