"""Deciding the answer."""

import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence

from moot.nodes.reply import standalone_reply
from moot.records import Turn, by_round
from moot.runtime.state import Data, DebateState, rounds_of
from moot.runtime.step import Step

Weigh = Callable[[DebateState, Step, list[Turn]], Awaitable[list[float]]]
"""Gives each ballot its weight."""


async def equal_weights(state: DebateState, step: Step, ballots: list[Turn]) -> list[float]:
    return [1.0] * len(ballots)


async def decide(weigh: Weigh, state: DebateState, step: Step) -> Data:
    # A hint's attempt may find the budget spent, and then the earlier attempt stands.
    rounds = rounds_of(state) or by_round(Turn(**turn) for turn in state["turns"])
    history = [turn for turns in rounds for turn in turns]
    ballots = _ballots(state, step, rounds)
    winners, tie = vote(ballots, history, await weigh(state, step, ballots))
    if not winners:
        step.note(
            "No reply gave a short answer. If the question has none, set answer_type to open."
        )
    reply = await standalone_reply(step, winners, history)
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


def backing(state: DebateState, step: Step) -> float:
    """The agreement, but with the agents whom a budget silenced counted against the answer."""
    if _out_of_budget(state):
        return len(state["supporters"]) / step.settings.agents
    return state["agreement"]


def _ballots(state: DebateState, step: Step, rounds: list[list[Turn]]) -> list[Turn]:
    """The last round, unless it was cut short or has nothing to count."""
    voting = [turns for turns in rounds if any(turn.group is not None for turn in turns)]
    if not voting or (voting[-1] is rounds[-1] and not _out_of_budget(state)):
        return rounds[-1]
    if not _out_of_budget(state):
        step.note("The last round gave nothing to vote on, so earlier answers stand.")
    if step.settings.answer_type == "open":  # A judge's groups hold within one round.
        return max(reversed(voting), key=len)
    history = (turn for turns in rounds for turn in turns)
    ranked = sorted(history, key=lambda turn: (turn.agent, turn.group is not None, turn.round))
    return list({turn.agent: turn for turn in ranked}.values())


def _out_of_budget(state: DebateState) -> bool:
    return str(state["stop_reason"]).startswith("budget")
