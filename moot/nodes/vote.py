"""Deciding the answer."""

import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence

from moot.nodes.reply import standalone_reply
from moot.nodes.state import Data, DebateState, rounds_of
from moot.nodes.step import Step
from moot.records import Turn, by_round

Weigh = Callable[[DebateState, Step, list[Turn]], Awaitable[list[float]]]
"""Gives each ballot its weight."""


async def equal_weights(state: DebateState, step: Step, ballots: list[Turn]) -> list[float]:
    return [1.0] * len(ballots)


async def decide(weigh: Weigh, state: DebateState, step: Step) -> Data:
    # A hint's attempt may find the budget spent, and then the earlier attempt stands.
    rounds = rounds_of(state) or by_round(Turn(**turn) for turn in state["turns"])
    history = [turn for turns in rounds for turn in turns]
    ballots = rounds[-1]
    if str(state["stop_reason"]).startswith("budget"):
        ballots = _latest_answers(history)
    winners, tie = vote(ballots, history, await weigh(state, step, ballots))
    reply = standalone_reply(step, winners, history)
    answer = (winners[0].answer or reply) if winners else None
    decision = {"answer": answer, "agreement": len(winners) / len(ballots), "tie": tie}
    step.emit("decision", **decision)
    supporters = [turn.agent for turn in winners]
    elapsed = time.time() - state["started"]
    return {**decision, "reply": reply, "supporters": supporters, "elapsed": elapsed}


def vote(
    ballots: Sequence[Turn], history: Sequence[Turn], weights: Sequence[float] | None = None
) -> tuple[list[Turn], bool]:
    """The ballots behind the winning answer, and whether it had to break a tie.

    A tie goes to the answer with most support over all rounds, then to the lowest agent.
    """
    totals: dict[int, float] = defaultdict(float)
    for turn, weight in zip(ballots, weights or [1.0] * len(ballots), strict=True):
        if turn.group is not None:
            totals[turn.group] += weight
    leaders = [group for group, total in totals.items() if total == max(totals.values())]
    if not leaders:
        return [], False
    support = Counter(turn.group for turn in history)
    winner = max(leaders, key=lambda group: support[group])
    return [turn for turn in ballots if turn.group == winner], len(leaders) > 1


def _latest_answers(history: Sequence[Turn]) -> list[Turn]:
    """After a round that a budget cut short, each agent stands by the last answer that it gave."""
    ranked = sorted(history, key=lambda turn: (turn.agent, turn.group is not None, turn.round))
    return list({turn.agent: turn for turn in ranked}.values())
