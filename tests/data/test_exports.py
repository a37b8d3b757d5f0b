"""Files as other tools export them."""

import json

import pytest

import moot
from moot.data import load
from moot.errors import InputError
from moot.settings import TrainingSettings
from moot.testing import ScriptedModel
from moot.trainers.session import split_problems

SPLITS = {
    "train": [["book a table", "dining"], ["play some jazz", "music"]],
    "test": [["turn the song up", "music"]],
    "oos_test": [["why is the sky blue", "oos"]],
}


def loaded(source, **options):
    notes = []
    problems = load(source, warn=notes.append, **options)
    return [(problem.question, problem.gold) for problem in problems], " ".join(notes)


def saved(folder, name, content):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder / name


def test_an_instruction_and_its_input_are_both_the_question(tmp_path):
    text = "Instruction,Input,Output\nDouble this.,21,42\nName the first month.,,January\n"
    path = saved(tmp_path, "a.csv", text)
    pairs, notes = loaded(path)
    assert pairs == [("Double this.\n\n21", "42"), ("Name the first month.", "January")]
    assert "'output'" in notes
    alone = saved(tmp_path, "b.csv", "instruction,output\nAdd 1 and 2.,3\n")
    assert loaded(alone)[0] == [("Add 1 and 2.", "3")]


def test_an_instruction_beside_a_question_still_instructs():
    row = {"instruction": "Double this.", "input": "21", "output": "42"}
    (named,) = load([row], columns={"question": "input"})
    (asked,) = load([row | {"question": "21?"}])
    assert (named.question, asked.question, named.gold, asked.gold) == ("21", "21?", None, None)
    assert named.instructions == asked.instructions == "Double this."


def test_nested_inputs_and_outputs_load_and_no_model_sees_an_output():
    inputs = {"question": "Who sat?", "context": "Ann sat."}
    (problem,) = load([{"inputs": inputs, "outputs": {"answer": "Ann", "context": "It is Ann."}}])
    assert (problem.question, problem.gold, problem.documents) == ("Who sat?", "Ann", ("Ann sat.",))
    assert problem.metadata == {"outputs.context": "It is Ann."}


def test_a_gold_that_is_an_assistants_message_is_its_text():
    asked, reply = {"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}
    in_parts = reply | {"content": [{"type": "text", "text": "4"}]}
    for outputs in ({"message": reply}, {"output": in_parts}, {"messages": [asked, reply]}):
        assert loaded([{"inputs": {"messages": [asked]}, "outputs": outputs}])[0] == [
            ("2 + 2?", "4")
        ]
    record = {"role": "editor", "content": "News"}
    assert loaded([{"question": "Who?", "gold": record}])[0] == [("Who?", json.dumps(record))]


def test_nested_values_of_other_names_are_read_if_alone_or_named():
    pairs, notes = loaded([{"inputs": {"text": "3 + 4?"}, "outputs": {"result": 7}}])
    assert pairs == [("3 + 4?", "7")] and "'text'" in notes and "'result'" in notes
    rows = [{"inputs": {"text": "3 + 4?", "tone": "dry"}, "outputs": {"result": 7, "ms": 9}}]
    assert loaded(rows, columns={"question": "text", "gold": "result"}) == ([("3 + 4?", "7")], "")
    with pytest.raises(InputError, match="only text, tone"):
        load(rows)


def test_a_split_of_pairs_loads_by_position(tmp_path):
    path = saved(tmp_path, "a.json", SPLITS)
    pairs, notes = loaded(path)
    assert pairs == [("turn the song up", "music")]
    assert "The test split was read" in notes and "not oos_test" in notes
    assert loaded(path, split="train")[0] == list(map(tuple, SPLITS["train"]))
    assert len(loaded(path, split="all")[0]) == 3
    assert loaded(path, columns={"question": 2, "gold": 1})[0] == [("music", "turn the song up")]
    with pytest.raises(InputError, match="splits are train, test"):
        load(path, split="validation")


def test_training_holds_out_part_of_a_files_train_split(tmp_path):
    path = saved(tmp_path, "a.json", {key: SPLITS[key] for key in ("train", "test")})
    settings = TrainingSettings(out=tmp_path, validation=1)
    training, held_out = split_problems(path, settings)
    assert {training[0].gold, held_out[0].gold} == {"dining", "music"}


def test_promptfoos_equals_is_a_gold(tmp_path):
    text = "question,__expected\n3 + 4?,equals: 7\nWhen?,12:30\nWhere?,Oslo\nWhy?,\n"
    path = saved(tmp_path, "a.csv", text)
    for columns in ({}, {"gold": "__expected"}):
        golds = [gold for _, gold in loaded(path, columns=columns)[0]]
        assert golds == ["7", "12:30", "Oslo", None]


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("icontains:oslo", "icontains"),
        ("not-equals: 7", "not-equals"),
        ("similar(0.8):a city", "similar"),
        ("is-json", "is-json"),
        ("file://check.py", "file"),
    ],
)
def test_its_other_assertions_are_refused_by_name(tmp_path, cell, kind):
    path, model = (
        saved(tmp_path, "a.csv", f"question,__expected1\nWhere?,{cell}\n"),
        ScriptedModel(),
    )
    with pytest.raises(InputError, match=f"row 2: Moot cannot grade promptfoo's '{kind}'"):
        moot.evaluate(path, method="cot", model=model)
    assert model.calls == []


def test_assertions_beside_a_gold_column_are_only_kept():
    assert loaded([{"question": "Where?", "label": "Oslo", "__expected": "is-json"}])[0] == [
        ("Where?", "Oslo")
    ]
