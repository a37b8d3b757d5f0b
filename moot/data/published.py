"""What the published benchmarks' layouts hold, beyond columns with other names."""

import re
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from moot.answers.markers import last_boxed
from moot.data.rows import as_text, stable_hash

Cells = dict[str, Any]


def published_fields(cells: Cells, data_seed: int) -> dict[str, Any]:
    """Our fields for a row whose columns show a known layout, whose cells are then removed."""
    has_gold = "gold" in cells or "answer" in cells
    if {"body", "question"} <= cells.keys():
        return _body_and_question(cells)
    if {"correctanswer", "incorrectanswer1"} <= cells.keys():
        return _gpqa(cells, data_seed)
    if {"options", "correct"} <= cells.keys() and not has_gold:  # AQuA
        return {"gold": cells.pop("correct")}
    if {"problem", "solution"} <= cells.keys() and not has_gold:  # MATH's training set
        boxed = last_boxed(as_text(cells["solution"]))
        return {"gold": boxed} if boxed else {}
    return {} if "choices" in cells or "options" in cells else _column_per_choice(cells)


def split_worked_answer(answer: str) -> tuple[str, str]:
    """GSM8K's `working #### gold` as the gold and the working. Any other answer is all gold."""
    working, marker, gold = answer.rpartition("####")
    if not marker:
        return answer, ""
    gold = re.sub(r"(?<=\d),(?=\d{3})", "", gold)
    return gold.strip(), re.sub(r"<<[^<>]*>>", "", working).strip()


def _body_and_question(cells: Cells) -> dict[str, Any]:
    """SVAMP and ASDiv. A third of SVAMP's bodies end without a full stop."""
    body = as_text(cells.pop("body"))
    stop = "." if body[-1:].isalnum() else ""
    return {"question": f"{body}{stop} {as_text(cells.pop('question'))}"}


def _gpqa(cells: Cells, data_seed: int) -> dict[str, Any]:
    """The right answer is always published first, so the choices are shuffled."""
    question = as_text(cells.get("question"))
    keys = [key for key in cells if re.fullmatch(r"correctanswer|incorrectanswer\d", key)]
    keys.sort(key=lambda key: stable_hash(data_seed, question, key))
    return {
        "choices": [cells.pop(key) for key in keys],
        "gold": ascii_uppercase[keys.index("correctanswer")],
        "solution": cells.pop("explanation", None),
    }


def _column_per_choice(cells: Cells) -> dict[str, Any]:
    """Columns `A` to `D`, `Option A`, `Choice 1` and so on, as MMLU and many quizzes have."""
    # Bare "a" and "b" could be a sum's operands, so those need a "c" and a "d" as well.
    for prefix, needed in (("", 4), ("choice", 2), ("option", 2)):
        for labels in (ascii_lowercase, "123456789") if prefix else (ascii_lowercase,):
            if all(prefix + label in cells for label in labels[:needed]):
                choices = [as_text(cells.pop(prefix + label, None)) for label in labels[:10]]
                while choices and not choices[-1]:
                    choices.pop()
                return {"choices": choices}
    return {}
