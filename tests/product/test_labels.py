"""A closed set of answers, and instructions for every question."""

import json
from enum import Enum, IntEnum

import pytest

import moot
from moot.errors import InputError
from moot.evaluation.grading import grading_form
from moot.settings import Settings
from moot.testing import ScriptedModel
from tests.support import says

LABELS = ["billing", "Wrong item", "other"]


class Team(Enum):
    BILLING = "billing"
    WRONG = "Wrong item"
    OTHER = "other"


def vote(*replies, labels=LABELS, **settings):
    settings |= {"model": ScriptedModel(list(replies)), "samples": len(replies)}
    return moot.ask("A ticket.", method="self-consistency", labels=labels, **settings)


def test_the_answer_is_the_label_as_it_was_written():
    result = vote(*says("WRONG_ITEM", "billing"), "**wrong-item**")
    assert result.votes == {"Wrong item": 2, "billing": 1}


def test_an_invented_label_casts_no_vote():
    result = vote(*says("refunds", "refunds", "other"))
    assert (result.answer, result.agreement) == ("other", 1 / 3)
    assert "one of the labels" in result.notes[0]


@pytest.mark.parametrize("labels", [("yes", "true"), ("1", "1.0"), ("US", "us"), ("1/2", "0.5")])
def test_labels_that_mean_the_same_stay_apart(labels):
    first, second = labels
    assert vote(*says(first, second, second), labels=labels).votes == {second: 2, first: 1}
    model = ScriptedModel(says(second))
    found = moot.evaluate([{"question": "?", "gold": first}], model=model, labels=labels)
    assert found.accuracy == 0


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (Team, LABELS),
        (IntEnum("Level", "LOW HIGH"), ["LOW", "HIGH"]),
        ("billing, Wrong item,other", LABELS),
        (["a, b", "c"], ["a, b", "c"]),
        ({"b", "a"}, ["a", "b"]),
        (range(1000), list(map(str, range(1000)))),
    ],
)
def test_ways_to_give_them(given, expected):
    assert list(Settings.parse({"labels": given}).replace(seed=1).labels) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffa:b: The first, mostly\r\n\r\n c \r\n"),
        ("labels.tsv", "a:b\tThe first, mostly\nc\t\n"),
        ("labels.json", '{"a:b": "The first, mostly", "c": null}'),
    ],
)
def test_a_file(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert Settings.parse({"labels": tmp_path / name}).labels == {
        "a:b": "The first, mostly",
        "c": "",
    }


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("lables.txt", "no file"),
        (range(1001), "2 to 1,000"),
        (["a", "a"], "2 to 1,000"),
        (["a", ""], "one line"),
        (["a", None], "is a text"),
        (7, "give a list"),
    ],
)
def test_bad_labels(given, said):
    with pytest.raises(InputError, match=said):
        moot.build(model=ScriptedModel(), labels=given)


def test_a_context_changes_them_and_never_names_a_file(tmp_path):
    (tmp_path / "secret.txt").write_text("a\nb\n")
    graph = moot.build("cot", model=ScriptedModel("The answer is B."), labels=LABELS)
    assert graph.invoke({"question": "?"}, context={"labels": ["a", "b"]})["answer"] == "b"
    for named in (str(tmp_path / "secret.txt"), [str(tmp_path / "secret.txt")]):
        with pytest.raises(ValueError, match="2 to 1,000"):
            graph.invoke({"question": "?"}, context={"labels": named})


def test_the_command(cli, server, tmp_path):
    (tmp_path / "labels.txt").write_text("a\nWrong item\n")
    server.reply = lambda body: "The answer is wrong_item."
    ask = ("ask", "?", "--method", "cot", "--model", "openai:test", "--base-url", server.url)
    for labels in (["labels.txt"], ["a,Wrong item"], ["a", "--labels", "Wrong item"]):
        outcome = cli(*ask, "--json", "--instructions", "Be brief.", "--labels", *labels)
        assert json.loads(outcome.out)["answer"] == "Wrong item"
    assert server.requests[-1]["messages"][0]["content"].startswith("Be brief.\n\nChoose")


def test_every_prompt_that_asks_for_an_answer_lists_them(tmp_path):
    (tmp_path / "solve.jinja").write_text("Mine: {{ question }}")
    model = ScriptedModel(says("a", "b", "b"))
    settings = {"labels": {"a": "the first", "b": ""}, "prompts": tmp_path, "vote": "judge"}
    moot.ask("?", method="debate", model=model, **settings)
    assert {call.template for call in model.calls} == {"solve", "revise", "judge"}
    assert all(call.messages[0].text.endswith("- a: the first\n- b") for call in model.calls)


def test_instructions_for_a_graph_come_before_a_questions_own():
    model = ScriptedModel()
    graph = moot.build("cot", model=model, instructions="Always.")
    graph.invoke({"question": "?", "instructions": "Now."})
    assert model.calls[0].messages[0].text == "Always.\n\nNow."


def test_lead_escalate_and_check():
    assert vote(*says(*["other"] * 5), lead=2).usage.calls == 2
    dear = ScriptedModel("The answer is BILLING.", name="dear")
    escalated = vote(*says("other", "billing"), escalate=dear)
    assert (escalated.answer, escalated.agreement) == ("billing", 2 / 3)
    no_other = lambda turn: "Be exact." if turn.answer == "other" else None  # noqa: E731
    assert vote(*says("other", "other", "billing"), check=no_other).answer == "billing"


def tickets():
    golds = ["Billing", "billing", Team.WRONG, "wrong_item"]
    said = ["billing", "nonsense", "billing", "wrong item"]
    data = [{"question": f"Ticket {n}", "gold": gold} for n, gold in enumerate(golds)]
    model = ScriptedModel(lambda call: says(said[int(call.prompt.split()[2])])[0])
    return data, {"model": model, "labels": Team}


def test_an_evaluation_scores_each_label_and_replays(tmp_path):
    data, settings = tickets()
    found = moot.evaluate(data, method="self-consistency", out=tmp_path / "a", **settings)
    replayed = moot.replay(found.folder, lead=2, answer_type="auto", out=tmp_path / "b")
    for run in (found, replayed):
        assert run.model_dump()["labels"] == {
            "Wrong item": {"precision": 1, "recall": 0.5, "n": 2},
            "billing": {"precision": 0.5, "recall": 0.5, "n": 2},
        }
    confused = [(one.gold, one.answer) for one in found.confusions]
    assert confused == [("Wrong item", "billing"), ("billing", None)]
    assert replayed.usage.calls < found.usage.calls
    assert "Taken for" in moot.write_report(found.folder).read_text("utf-8")


def test_a_comparisons_baseline_has_the_labels_too():
    data, settings = tickets()
    arms = moot.compare(data, "debate", **settings).arms
    assert [arm.runs[0].labels["billing"].recall for arm in arms] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("row", "said"),
    [({"gold": "biling"}, "Did you mean 'billing'"), ({"choices": ["x", "y"]}, "not both")],
)
def test_a_question_that_cannot_be_right_is_refused_before_any_call(row, said):
    data, settings = tickets()
    with pytest.raises(InputError, match=f"Question 5.*{said}"):
        moot.evaluate([*data, {"question": "?", **row}], **settings)
    assert not settings["model"].calls


@pytest.mark.parametrize(("settings", "is_right"), [({}, True), ({"labels": "yes,true"}, False)])
async def test_true_matches_yes_unless_both_are_labels(settings, is_right):
    problem = moot.Problem(id="1", question="?", gold="yes")
    form = grading_form(problem, Settings.parse(settings), schema=None)
    assert (await form.grade(["true"], ["yes"]))["true"] == is_right
