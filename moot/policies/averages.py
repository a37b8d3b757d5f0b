"""The median or the mean of the agents' numbers, as for a jury's scores."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace

from moot.answers.numbers import Number, parse_number
from moot.policies.tally import Tally
from moot.policies.transcript import Consult, Transcript, Verdict

AVERAGES = {"median": statistics.median, "mean": statistics.mean}


@dataclass(frozen=True)
class ByAverage:
    """The supporters, and so the reply, are those whose number is nearest to the average."""

    name: str
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        voters = [turn for turn in vote.ballots if turn.group is not None]
        numbers = _comparable([parse_number((turn.answer or "")[:100]) for turn in voters])
        if not numbers:
            note = f"No answer is a number, so the majority stands in place of the {self.name}."
            return replace(vote, notes=[note] if voters else [])
        values = {n: number.value for n, number in numbers.items()}
        centre = AVERAGES[self.name](values.values())
        counts = Counter(values.values())
        nearest = min(counts, key=lambda value: (abs(value - centre), -counts[value], value))
        supporters = [voters[n] for n in values if values[n] == nearest]
        notes = [
            f"The {self.name} leaves out agent {turn.agent}, whose answer is no like number."
            for n, turn in enumerate(voters)
            if n not in numbers
        ]
        unit = max(numbers.values(), key=lambda number: len(number.unit.text)).unit
        return Verdict(
            Number(centre, f"{float(centre):.12g}", unit=unit).text,
            vote.scores,
            supporters,
            vote.ballots,
            notes=notes,
            spread=float(max(counts) - min(counts)),
            sources=supporters,
        )


def _comparable(found: list[Number | None]) -> dict[int, Number]:
    """By place, the numbers whose unit agrees with the commonest."""
    numbers = {n: number for n, number in enumerate(found) if number}
    units = Counter(number.unit for number in numbers.values() if number.unit.text)
    if not units:
        return numbers
    usual = min(units, key=lambda unit: (-units[unit], unit.text))
    return {n: number for n, number in numbers.items() if number.unit.agrees(usual)}
