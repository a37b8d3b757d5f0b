"""Searching for strategies that help, by successive halving against the plain prompt.

Candidates come from the generator, from solved neighbours, and from right solutions, described or
shown whole. All are tried on a few questions, and the best third go on to twice as many.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from moot.files import digest, new_folder
from moot.graphs.cmad import build_suggestions
from moot.learned.cmad.diversity import select_diverse
from moot.learned.cmad.library import PLAIN, Library, Strategy, WorkedExample
from moot.learned.embedding import embed
from moot.nodes.cmad.filters import Echoes, borrows_from, states_answer
from moot.nodes.cmad.selection import describe_solution
from moot.nodes.cmad.strategies import propose_strategies, written_out
from moot.records import IllustratedProblem, Problem
from moot.runtime.resources import Resources
from moot.runtime.state import Data
from moot.runtime.step import StepFunction
from moot.settings import CmadSettings
from moot.storage.rows import Row
from moot.trainers.cmad.credit import Scores, right_replies, to_serve
from moot.trainers.cmad.examples import task_of
from moot.trainers.cmad.history import Iteration, Record
from moot.trainers.cmad.teams import Trial, debater, trier
from moot.trainers.session import Session

STAGES = (12, 24, 48)
"""How many further questions each stage of an iteration takes."""
MOST_PROPOSALS, PROPOSALS_AT_ONCE = 24, 4
"""The generator is asked about this many questions, until the pool is full."""
MOST_SOLUTIONS = 4
MOST_SOLVED_CHARS = 2000
SOLVED = "solved"
"""The run's folder of solved questions."""


@dataclass(frozen=True)
class _Iteration:
    """Where an iteration's work goes, and the trained generator that proposes in it."""

    folder: Path
    number: int
    generator: Path | None

    def seeded(self, settings: CmadSettings) -> CmadSettings:
        return settings.replace(seed=settings.seed + self.number - 1)


class _Solved(NamedTuple):
    problem: Problem
    solution: str


class Search:
    """Finds the strategies to serve. Each iteration races new candidates against the last ones."""

    def __init__(self, session: Session, resources: Resources, settings: CmadSettings) -> None:
        self.session, self.resources, self.settings = session, resources, settings
        self._showable = _standing_alone(session.training) if settings.neighbours else set()
        self.library = self._index_solved()
        self.scores = Scores()
        self.origins: dict[Strategy, str] = {}
        """Where each candidate so far came from."""
        self.served: list[Strategy] = []
        self._echoes = 0

    def run(self, number: int, generator: Path | None) -> Iteration:
        """One iteration. `generator` is a trained one to propose with."""
        this = _Iteration(self.settings.out / f"iteration-{number}", number, generator)
        start = (number - 1) * sum(STAGES) % len(self.session.training)
        problems = self.session.training[start:] + self.session.training[:start]
        first, *later = _stages(problems)
        known, self._echoes = set(self.origins) - set(self.served), 0

        racing = self.served + self._proposed(this, problems)
        if self.library:
            racing += self._enter(Strategy(neighbours=True), "neighbours")
        rows = self._trial(this, racing, first)
        for stage in later:
            racing = self.scores.survivors(racing)
            if stage is later[0]:
                solutions = _solutions_plain_missed(first, rows)
                racing += self._combined(racing) + self._described(this, solutions)
                racing += self._shown_whole(solutions)
            self._trial(this, racing, stage)

        helpful = [one for one in racing if self.scores.beats(one, PLAIN)]
        self.served = to_serve(helpful, self.scores, self.settings)
        tried = [one for one in self.origins if one not in known]
        return Iteration(
            number=number,
            kept={"tried": len(tried), "helped": len(helpful), "chosen": len(self.served)},
            echoes=self._echoes,
            records=self._records(tried),
        )

    def _proposed(self, this: _Iteration, problems: Sequence[Problem]) -> list[Strategy]:
        """New candidates from the generator, up to `pool_size`."""
        pool: list[Strategy] = []
        for start in range(0, min(len(problems), MOST_PROPOSALS), PROPOSALS_AT_ONCE):
            batch = problems[start : start + PROPOSALS_AT_ONCE]
            texts = self._suggested(this, f"proposals-{start + 1}", propose_strategies, batch)
            for text in texts:
                pool += self._enter(Strategy(text=text), "generator")
                if len(pool) == self.settings.pool_size:
                    return pool
        return pool

    def _described(self, this: _Iteration, solved: Sequence[_Solved]) -> list[Strategy]:
        """A candidate for the method that each of these solutions used (Eq. 8)."""
        if not (solved and self.settings.alignment):
            return []
        solutions = {problem.question.strip(): solution for problem, solution in solved}
        name, describe = f"solutions-{digest(solutions)[:8]}", partial(describe_solution, solutions)
        texts = self._suggested(this, name, describe, [one.problem for one in solved])
        return [new for text in texts for new in self._enter(Strategy(text=text), "solution")]

    def _shown_whole(self, solved: Sequence[_Solved]) -> list[Strategy]:
        """A candidate that shows each solution, since small models copy better than they obey."""
        candidates = []
        for problem, solution in solved:
            if problem.id not in self._showable:
                continue
            posed = self.resources.prompts.text("problem", **task_of(problem, self.resources))
            example = WorkedExample(key=problem.key, text=f"{posed}\n{solution.strip()}")
            if len(example.text) <= MOST_SOLVED_CHARS:
                candidates += self._enter(Strategy(example=example), "solution")
        return candidates

    def _combined(self, survivors: Sequence[Strategy]) -> list[Strategy]:
        """The best text with solved neighbours, if those survived too."""
        texts = [one.text for one in survivors if one.text]
        if not (texts and any(one.neighbours for one in survivors)):
            return []
        return self._enter(Strategy(text=texts[0], neighbours=True), "neighbours")

    def _suggested(
        self, this: _Iteration, name: str, suggest: StepFunction, problems: Sequence[Problem]
    ) -> list[str]:
        """What a step suggests for these questions, less what would not suit any other."""
        build = partial(build_suggestions, suggest)
        work = partial(debater, this.seeded(self.settings), this.generator, build)
        label = f"Iteration {this.number}, new strategies"
        texts = []
        ungraded = [replace(problem, gold=None) for problem in problems]  # Nothing is answered.
        for row in self.session.collect(this.folder / name, ungraded, work, label):
            problem = problems[row["index"]]
            echoes = Echoes(self.resources.prompts, task_of(problem, self.resources))
            own = [text for text in row["strategies"] if text not in echoes]
            self._echoes += len(row["strategies"]) - len(own)
            texts += [text for text in own if _is_general(text, problem, self.settings.labels)]
        return texts

    def _enter(self, strategy: Strategy, origin: str) -> list[Strategy]:
        """Admit a candidate, unless it is a copy or a near-copy of an earlier one."""
        if strategy in self.origins:
            return []
        alike = [one.text for one in self.origins if _same_but_for_text(one, strategy)]
        if alike and self.settings.pool_tau and self.settings.diversity_selection:
            vectors = embed([*alike, strategy.text], self.settings.sentence_embedder)
            if len(alike) not in select_diverse(vectors, self.settings.pool_tau):
                return []
        self.origins[strategy] = origin
        return [strategy]

    def _trial(
        self, this: _Iteration, candidates: Sequence[Strategy], problems: Sequence[Problem]
    ) -> list[Row]:
        """Have the plain prompt and each candidate answer these questions once."""
        if not candidates:
            return []
        seated, agents = [PLAIN, *candidates], self.settings.for_method().agents
        library = self.library if any(one.neighbours for one in seated) else None
        models, prompts, trials = self.resources.agents, self.resources.prompts, {}
        for position, problem in enumerate(problems):
            agent = position % agents  # All candidates stand in for one agent, so they compare.
            solved = library.neighbours(problem.question, agents)[agent] if library else []
            texts = [written_out(one, prompts, problem.question, solved) for one in seated]
            trials[problem.id] = Trial(models[agent % len(models)].name, texts)
        work = partial(trier, this.seeded(self.settings), trials)
        folder = this.folder / f"trial-{digest(trials)[:8]}"
        label = f"Iteration {this.number}, trying {len(candidates)} strategies"
        rows = self.session.collect(folder, problems, work, label)
        self.scores.add(seated, rows)
        return rows

    def _records(self, strategies: Iterable[Strategy]) -> list[Record]:
        """Those that are served first, and then those that got furthest."""
        records = [
            Record(strategy=one, origin=self.origins[one], gain=gain, served=one in self.served)
            for one in strategies
            if (gain := self.scores.gain(one))
        ]
        return sorted(
            records, key=lambda one: (not one.served, -one.gain.questions, -one.gain.trained)
        )

    def _index_solved(self) -> Library | None:
        """Index the training questions that can be shown whole, each with its gold answer."""
        entries = {
            problem.key: _as_solved(problem)
            for problem in self.session.training
            if problem.gold is not None and problem.id in self._showable
        }
        short = [one for one in entries.values() if len(str(one)) <= MOST_SOLVED_CHARS]
        if len(short) < 2:
            return None
        folder = self.settings.out / SOLVED
        if not folder.exists():
            with new_folder(folder) as draft:
                Library.write(draft, short, self.settings.sentence_embedder)
        return Library(folder, self.settings.sentence_embedder)


def _stages(problems: Sequence[Problem]) -> list[Sequence[Problem]]:
    """The questions of each stage. With few, the first takes a third, and a short last one goes."""
    first = min(STAGES[0], max(1, len(problems) // 3))
    second, end = first + STAGES[1], min(len(problems), sum(STAGES))
    second = second if end - second >= STAGES[0] else end
    stages = (problems[:first], problems[first:second], problems[second:end])
    return [stage for stage in stages if stage]


def _solutions_plain_missed(problems: Sequence[Problem], rows: Sequence[Row]) -> list[_Solved]:
    """A few questions that the plain reply got wrong, each with a reply that was right."""
    found = []
    for row in rows:
        (_, plain_is_right), *others = zip(row["turns"], right_replies(row), strict=True)
        right = [turn["text"] for turn, is_right in others if is_right and _is_own_and_whole(turn)]
        if right and not plain_is_right:
            # The shortest may be a lucky guess, and the longest rambles.
            typical = sorted(right, key=len)[len(right) // 2]
            found.append(_Solved(problems[row["index"]], typical))
    return found[:MOST_SOLUTIONS]


def _same_but_for_text(one: Strategy, other: Strategy) -> bool:
    return (one.example, one.neighbours) == (other.example, other.neighbours)


def _is_own_and_whole(turn: Data) -> bool:
    """Whether a reply itself states its answer, and its author saw no other question to quote."""
    return not turn.get("restatement") and "\n" not in (turn["strategy"] or "")


def _standing_alone(problems: Sequence[Problem]) -> set[str]:
    """The ids of the questions that need no document, image or chat of their own beside them."""
    share_instructions = len({one.instructions for one in problems}) == 1
    return {
        one.id
        for one in problems
        if not (one.documents or isinstance(one, IllustratedProblem))
        and (share_instructions or not one.instructions)
    }


def _as_solved(problem: Problem) -> dict[str, str]:
    answer = str(problem.gold)
    if problem.choices:  # Its letter means nothing beside another question's choices.
        picks = (problem.choices[ascii_uppercase.index(letter)] for letter in answer.split(", "))
        answer = ", ".join(picks)
    return {"question": problem.question, "answer": answer}


def _is_general(text: str, problem: Problem, labels: Iterable[str]) -> bool:
    """Whether a text is free of this question and its answer. With no gold, any label may be it."""
    answers = [problem.gold] if problem.gold else labels
    asked = problem.question, problem.choices
    gives_away = any(states_answer(text, answer, *asked) for answer in answers)
    return not (gives_away or borrows_from(text, problem.question))
