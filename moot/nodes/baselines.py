"""The steps around the rounds of the baseline methods."""

import itertools
import re
from dataclasses import replace

from moot.nodes.cmad.strategies import with_strategies
from moot.policies import Seat, Transcript
from moot.policies.judging import AGGREGATE, JUDGED, RULING, case_for_judge, ruled_answer
from moot.policies.tally import is_text
from moot.records import Turn
from moot.runtime.state import Data, DebateState, aside_of, rounds_of
from moot.runtime.step import Step

APPROVAL = re.compile(
    r"^\W*no mistakes?( found)?[.!\n]|\bno mistakes?\W*$"
    r"|^\W*the draft (is correct|has no mistakes?)\W*$",
    re.IGNORECASE,
)
CONTRASTED = 3
SIDES = ("affirmative", "negative")


async def summarise(state: DebateState, step: Step) -> None:
    """Summarise the last round, if that is set. If it fails, the replies are shown whole."""
    if step.settings.summarise:
        replies = [turn.text for turn in rounds_of(state)[-1] if turn.text and not turn.rejected]
        if summary := await step.consult("summariser", "summarise", {"replies": replies}):
            step.aside("summary", summary.text)


async def taking_sides(state: DebateState, step: Step) -> list[Seat]:
    sides = zip(step.seats(), SIDES, strict=True)
    return [replace(seat, role=side, revise_with="rebut") for seat, side in sides]


async def hear_judge(state: DebateState, step: Step) -> Data:
    """Ask the judge between rounds, and end the debate if it gives an answer."""
    transcript = step.transcript
    if not any(map(is_text, last := transcript.rounds()[-1])) or any(t.proposed for t in last):
        return {}
    case = case_for_judge(transcript, must_decide=False)
    # Like the agents, it leaves enough of a budget for the ruling that must decide.
    reply = await step.consult("judge", RULING, case, allowance=step.for_agents())
    if reply is None:
        return {"stop_reason": step.stopped}
    step.aside(RULING, reply.text)
    has_decided = not reply.cut_off and ruled_answer(reply.text, transcript) is not None
    return {"stop_reason": JUDGED if has_decided else None}


async def stating_confidence(state: DebateState, step: Step) -> list[Seat]:
    """Seat agents who state a confidence, unless they reply with an object."""
    variables = {"asks_confidence": step.form.schema is None}
    return [replace(seat, revise_with="reconcile", variables=variables) for seat in step.seats()]


async def aggregating(state: DebateState, step: Step) -> list[Seat]:
    return [replace(seat, revise_with=AGGREGATE) for seat in step.seats()]


async def state_principles(state: DebateState, step: Step) -> None:
    if principles := await step.consult("agent", "principles", {}):
        step.aside("principles", principles.text)


async def with_principles(state: DebateState, step: Step) -> list[Seat]:
    variables = {"principles": aside_of(state, "principles")}
    return [replace(seat, variables=variables) for seat in step.seats()]


async def give_feedback(state: DebateState, step: Step) -> Data:
    draft = rounds_of(state)[-1][0]
    feedback = await step.consult("agent", "feedback", {"draft": draft.text})
    if feedback:
        step.aside("feedback", feedback.text)
    if feedback is None or (APPROVAL.search(feedback.text) and not draft.rejected):
        return {"stop_reason": step.stopped or "no_feedback"}
    return {}


async def with_feedback(state: DebateState, step: Step) -> list[Seat]:
    if step.round == 1:
        return step.seats()
    return _refining(step, rounds_of(state)[-1], aside_of(state, "feedback"))


async def contrast(state: DebateState, step: Step) -> Data:
    replies = [turn.text for turn in most_unlike(rounds_of(state)[0])]
    if checklist := await step.consult("agent", "contrast", {"replies": replies}):
        step.aside("checklist", checklist.text)
        return {}
    return {"stop_reason": step.stopped or "no_feedback"}


async def with_checklist(state: DebateState, step: Step) -> list[Seat]:
    if step.round == 1:
        return await with_strategies(state, step)
    return _refining(step, most_unlike(rounds_of(state)[0]), aside_of(state, "checklist"))


def contrasted_agents(transcript: Transcript) -> list[int] | None:
    """The agents whom self-contrast asks to revise, in its second round."""
    if transcript.round == 1:
        return None
    return [turn.agent for turn in most_unlike(transcript.rounds()[0])]


def most_unlike(turns: list[Turn]) -> list[Turn]:
    """The three replies with the most different answers, and then the fewest words in common."""
    replies = [turn for turn in turns if not turn.error]
    words = {turn.agent: set(re.findall(r"\w+", turn.text.lower())) for turn in replies}

    def overlap(a: Turn, b: Turn) -> float:
        return len(words[a.agent] & words[b.agent]) / max(1, len(words[a.agent] | words[b.agent]))

    def unlikeness(trio: tuple[Turn, ...]) -> tuple[int, float]:
        answers = {turn.group for turn in trio} - {None}
        return len(answers), -sum(itertools.starmap(overlap, itertools.combinations(trio, 2)))

    return list(max(itertools.combinations(replies, min(CONTRASTED, len(replies))), key=unlikeness))


def _refining(step: Step, drafts: list[Turn], advice: str | None) -> list[Seat]:
    return [
        Seat(
            turn.agent,
            turn.model,
            prompt="refine",
            variables={"draft": turn.text, "advice": advice},
        )
        for turn in drafts
    ]
