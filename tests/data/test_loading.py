import numpy as np
import pandas as pd
import pytest

from moot.data import load
from moot.errors import InputError
from moot.records import Problem
from tests.support.answers import extract, is_correct

QUESTIONS = [f"What is {n} + 1?" for n in range(50)]


def test_the_example_can_be_answered():
    problems = load("example")
    assert len(problems) == 12
    for problem in problems:
        answer = extract(f"The answer is {problem.gold}.", choices=problem.choices)
        assert is_correct(answer, problem.gold, choices=problem.choices)


def test_a_list_may_mix_strings_dicts_and_problems():
    given = Problem(id="p", question="C?", gold="B", choices=("x", "y"), documents=("d",))
    assert load(["A?", {"question": "B?", "answer": 0}, given]) == [
        Problem(id="1", question="A?"),
        Problem(id="2", question="B?", gold="0"),
        given,
    ]


def test_a_dataframe():
    frame = pd.DataFrame(
        {"question": ["A?", "B?"], "gold": [4, None], "choices": [None, np.array(["x", "y"])]},
        index=pd.Index([7, 9], name="id"),
    )
    assert load(frame) == [
        Problem(id="7", question="A?", gold="4"),
        Problem(id="9", question="B?", choices=("x", "y")),
    ]


def test_a_hugging_face_data_set():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list([{"question": "A?", "choices": ["1", "0"], "answer": 1}])
    data = data.cast_column("answer", datasets.ClassLabel(names=["A", "B"]))
    assert load(data) == [Problem(id="1", question="A?", gold="B", choices=("1", "0"))]
    with pytest.raises(InputError, match="one split"):
        load(datasets.DatasetDict(test=data))


def test_a_larger_sample_extends_a_smaller_one():
    assert load(QUESTIONS, limit=20)[:5] == load(QUESTIONS, limit=5)
    assert load(QUESTIONS, limit=999)[:20] == load(QUESTIONS, limit=20)
    assert len(load(QUESTIONS, limit=999)) == 50


def test_the_data_seed_picks_the_sample():
    assert load(QUESTIONS, limit=5, data_seed=1) != load(QUESTIONS, limit=5)
    assert load(QUESTIONS, data_seed=1) == load(QUESTIONS)


def test_the_sample_is_the_same_in_every_release():
    assert [problem.id for problem in load(QUESTIONS, limit=3)] == ["49", "14", "8"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gsm8", {}, "Did you mean 'gsm8k'"),
        ("", {}, "Unknown benchmark"),
        ([], {}, "no questions"),
        (7, {}, "Cannot read questions from"),
        (["A?"], {"split": "train"}, "used whole"),
        (["A?"], {"split": "tset"}, "Did you mean 'test'"),
        (["A?"], {"limit": 0}, "at least 1"),
        (["A?"], {"columns": {"glod": "x"}}, "Did you mean 'gold'"),
        (["A?"], {"columns": {"gold": "Key"}}, "no 'Key' column"),
        ("svamp", {"columns": {"gold": "Key"}}, "your own data"),
    ],
)
def test_bad_requests(source, options, message):
    with pytest.raises(InputError, match=message):
        load(source, **options)
