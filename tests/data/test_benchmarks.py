import hashlib
import re
from pathlib import Path

import pytest

from moot.data import BENCHMARKS, load
from moot.data.benchmarks import CATALOGUE, GitHubFile
from moot.errors import InputError
from tests.support.answers import extract, is_correct

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the benchmark files are absent")

ROWS = {
    "gsm8k/test.jsonl": 1319,
    "gsm8k/train.jsonl": 7473,
    "math/test.jsonl": 500,
    "math/train": 753,
    "asdiv/ASDiv.xml": 2305,
    "svamp/SVAMP.json": 1000,
    "multiarith/MultiArith.json": 600,
    "singleeq/questions.json": 508,
    "addsub/AddSub.json": 395,
    "aqua/test.json": 254,
    "aqua/dev.json": 254,
}
SPLITS = ("train", "validation", "test")
SIZES = {
    "gsm8k": [6653, 820, 1319],
    "math": [657, 96, 500],
    "asdiv": [1353, 271, 681],
    "svamp": [620, 106, 274],
    "multiarith": [357, 63, 180],
    "singleeq": [299, 55, 154],
    "addsub": [214, 54, 127],
    "aqua": [189, 65, 254],
}


def changed(gold, choices):
    if choices:
        right = choices[ord(gold) - ord("A")]
        return next(chr(ord("A") + n) for n, choice in enumerate(choices) if choice != right)
    other = re.sub(r"(?:^|(?<== ))(\D*)(\d)", lambda m: f"{m[1]}{(int(m[2]) + 1) % 10}", gold)
    return other if other != gold else f"2 {gold}"


def wording(problems):
    return {re.sub(r"\W", "", problem.question.lower()) for problem in problems}


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("name", ROWS)
def test_every_published_file_loads_and_grades(name):
    problems = load(DATA / name)
    assert len(problems) == ROWS[name]
    for gold, choices in {(problem.gold, problem.choices) for problem in problems}:
        assert is_correct(gold, gold, choices=choices)
        assert is_correct(extract(f"The answer is {gold}.", choices=choices), gold, choices=choices)
        assert not is_correct(changed(gold, choices), gold, choices=choices), gold


@needs_data
@pytest.mark.parametrize("name", SIZES)
def test_splits_are_fixed_and_share_no_question(name):
    splits = [load(name, split=split, data_dir=DATA) for split in SPLITS]
    whole = load(name, split="all", data_dir=DATA)
    assert list(map(len, splits)) == SIZES[name]
    assert len({problem.id for problem in whole}) == sum(SIZES[name])
    assert sum(len(wording(split)) for split in splits) == len(wording(whole))
    assert load(name.upper(), data_dir=DATA) == splits[-1]


@needs_data
def test_a_question_in_two_benchmarks_is_on_one_side():
    def questions(name, split):
        return wording(load(name, split=split, data_dir=DATA))

    shared = [questions("singleeq", split) & questions("addsub", split) for split in SPLITS]
    assert sum(map(len, shared)) == 126


@needs_data
def test_the_pinned_checksums_are_the_files_own():
    sources = [source for b in CATALOGUE.values() for source in (b.pool, b.test)]
    for source in (source for source in sources if isinstance(source, GitHubFile)):
        assert hashlib.sha256((DATA / source.local).read_bytes()).hexdigest() == source.sha256


def test_gpqa_choices_are_shuffled_by_the_data_seed(tmp_path):
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3"
    (tmp_path / "gpqa").mkdir()
    (tmp_path / "gpqa" / "gpqa_main.csv").write_text(
        "\n".join([header, *(f"Made-up question {n}?,right,x,y,z" for n in range(40))])
    )
    first, again, other = (
        load("gpqa", split="all", data_dir=tmp_path, data_seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert {problem.gold for problem in first} == set("ABCD")
    assert all(problem.choices["ABCD".index(problem.gold)] == "right" for problem in first + other)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_data_folder_without_the_file_names_it(name, tmp_path):
    with pytest.raises(InputError, match=f"has no {name}/"):
        load(name, data_dir=tmp_path)
