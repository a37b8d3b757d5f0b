"""Run one step of the study, and keep each arm under study/results as it ends.

python -m study.run rounds [--arms debate-chat,dmad] [--questions 20] [--data-dir DIR]

It resumes, and all the arms share one store of calls.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moot
from moot.settings import Settings as DebateSettings
from study import data, records, tables
from study.design import MODELS, STEPS, Fitted, Questions, Settings

CONCURRENCY = 96


@dataclass(frozen=True)
class Study:
    out: Path
    results: Path
    data_dir: Path | None
    fitting_questions: int | None = None

    def run(self, step: str, arm: str, questions: int | None = None) -> None:
        settings = {
            key: self._made(value) if isinstance(value, Fitted) else value
            for key, value in STEPS[step].arms[arm].items()
        }
        stretch = STEPS[step].questions
        problems = data.problems(stretch, self.data_dir)[:questions]
        # A folder holds one set of questions. A longer run reuses a shorter one's calls.
        shared = self._shared(f"{step}/{arm}-{len(problems)}", stretch)
        found = moot.evaluate(problems, **settings, **shared)
        records.write(found, records.path_of(step, arm, self.results))

    def _made(self, fitted: Fitted) -> Any:
        problems = data.problems(fitted.questions, self.data_dir)[: self.fitting_questions]
        shared = self._shared(f"{fitted.name}-{len(problems)}", fitted.questions)
        made = fitted.fit(problems, **fitted.settings, **shared)
        if fitted.fit is not moot.tune:
            records.keep_training(made, self.results / f"{fitted.name}.txt")
        agents = DebateSettings(model=fitted.settings["model"], models=MODELS)
        return fitted.part(made.folder, agents)

    def _shared(self, folder: str, questions: Questions) -> Settings:
        places = {"cache": self.out / "calls", "out": self.out / folder}
        labels = data.labels(questions, self.data_dir)
        return {"models": MODELS, "concurrency": CONCURRENCY, "labels": labels, **places}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--arms", help="only these, with commas")
    parser.add_argument("--questions", type=int, help="only the first so many, on a slow machine")
    parser.add_argument("--fitting-questions", type=int, help="the same, for tuning and training")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    parser.add_argument("--results", type=Path, default=records.RESULTS, help="where arms are kept")
    options = parser.parse_args(arguments)
    known = STEPS[options.step].arms
    arms = options.arms.split(",") if options.arms else list(known)
    if unknown := set(arms) - known.keys():
        parser.error(f"no arm {', '.join(sorted(unknown))}: choose from {', '.join(known)}")
    study = Study(options.out, options.results, options.data_dir, options.fitting_questions)
    for arm in arms:
        study.run(options.step, arm, options.questions)
    print(tables.learning(options.step, options.results), end="")


if __name__ == "__main__":
    main()
