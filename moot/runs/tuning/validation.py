"""Cross-validating the whole of tuning, the choice included."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moot.files import digest
from moot.runs.tuning.candidates import Candidate
from moot.runs.tuning.choice import Aim, Choice, choose
from moot.runs.tuning.trials import Record, Trial, Trials

FOLDS = 5


@dataclass(frozen=True)
class Validation:
    """Every record here is of questions that played no part in fitting what ran on them."""

    choice: Choice
    """Made on all the questions."""
    tuned: Record
    """Of whatever was chosen without each question."""
    baseline: Record
    kinds: dict[str, Record]
    """Of each kind of design that the final choice was among."""
    folds: Sequence[int]
    """Each question's fold."""
    dissent: int
    """The folds that chose another kind of design."""

    @property
    def chosen_kind(self) -> Record:
        return self.kinds[self.choice.chosen.name]


async def validate(trials: Trials, aim: Aim) -> Validation:
    everything = range(len(trials.pool.questions))
    folds = _folds([question.key for question in trials.pool.questions])
    final = await choose(trials, everything, aim)
    choices = {
        fold: await choose(trials, [n for n in everything if folds[n] != fold], aim)
        for fold in sorted(set(folds))
    }

    async def held_out(pick: Callable[[Choice], Candidate]) -> Record:
        found: dict[int, Sequence[Trial]] = {}
        for fold, choice in choices.items():
            left_out = [n for n in everything if folds[n] == fold]
            record = await trials.run(pick(choice).design, left_out)
            found.update(zip(left_out, record.trials, strict=True))
        return Record([found[n] for n in everything])

    def of_kind(name: str) -> Callable[[Choice], Candidate]:
        """A fold may have had no use for a kind: no team, say, if one member was far ahead."""
        return lambda choice: choice.tried.get(name, choice.chosen)

    return Validation(
        final,
        tuned=await held_out(lambda choice: choice.chosen),
        baseline=await held_out(lambda choice: choice.baseline),
        kinds={name: await held_out(of_kind(name)) for name in final.tried},
        folds=folds,
        dissent=sum(choice.chosen.name != final.chosen.name for choice in choices.values()),
    )


def _folds(keys: Sequence[str]) -> list[int]:
    """Even, and the same whatever the data's order."""
    places = {key: place for place, key in enumerate(sorted(set(keys), key=digest))}
    return [places[key] % FOLDS for key in keys]
