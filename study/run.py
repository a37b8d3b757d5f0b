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
from moot.data import load
from study import records
from study.design import FITTING, MODELS, STEPS, Fitted, Questions, Settings

CONCURRENCY = 96


@dataclass(frozen=True)
class Study:
    out: Path
    data_dir: Path | None
    fitting_questions: int | None = None

    def run(self, step: str, arm: str, questions: int | None = None) -> None:
        settings = {
            key: self._made(value) if isinstance(value, Fitted) else value
            for key, value in STEPS[step].arms[arm].items()
        }
        problems = self._load(STEPS[step].questions)[:questions]
        found = moot.evaluate(problems, **settings, **self._shared(f"{step}/{arm}"))
        records.write(found, records.path_of(step, arm))

    def _made(self, fitted: Fitted) -> Any:
        problems = self._load(FITTING)[: self.fitting_questions]
        return fitted.fit(problems, **fitted.settings, **self._shared(fitted.name)).folder

    def _load(self, questions: Questions) -> list[moot.Problem]:
        sample = load("gsm8k", split=questions.split, limit=questions.stop, data_dir=self.data_dir)
        return sample[questions.start :]

    def _shared(self, folder: str) -> Settings:
        places = {"cache": self.out / "calls", "out": self.out / folder}
        return {"models": MODELS, "concurrency": CONCURRENCY, **places}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--arms", help="only these, with commas")
    parser.add_argument("--questions", type=int, help="only the first so many, on a slow machine")
    parser.add_argument("--fitting-questions", type=int, help="the same, for tuning and training")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    options = parser.parse_args(arguments)
    known = STEPS[options.step].arms
    arms = options.arms.split(",") if options.arms else list(known)
    if unknown := set(arms) - known.keys():
        parser.error(f"no arm {', '.join(sorted(unknown))}: choose from {', '.join(known)}")
    study = Study(options.out, options.data_dir, options.fitting_questions)
    for arm in arms:
        study.run(options.step, arm, options.questions)


if __name__ == "__main__":
    main()
