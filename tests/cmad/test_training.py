"""Algorithm 1's loop, with scripted models and the library learner."""

import json
import random
import shutil

import pytest

import moot
from moot.files import read_lines
from moot.testing import ScriptedModel
from tests.support import sums

WAYS = (
    *("Write an equation in one unknown", "Draw a number line", "Count on your fingers"),
    *("Estimate and then refine", "Imagine coins in a purse", "Recall a memorised table"),
    *("Undo each event from the end", "Simulate it like a computer", "Group things into tens"),
)


def script(call):
    """Agents 1 and 2 agree, and the aligner signs its work."""
    if call.template == "strategies":
        ways = random.Random(call.prompt + str(len(call.messages))).sample(WAYS, 3)
        return "\n".join(f"{n}. {way}." for n, way in enumerate(ways, 1))
    if call.template == "align":
        return "Aligned: " + call.prompt.rpartition("Strategy: ")[2]
    return f"The answer is {9 if call.agent == 3 else 4}."


@pytest.fixture
def train(tmp_path):
    def run(data=None, out="run", **settings):
        defaults = {"model": ScriptedModel(script), "credit": "consensus", "validation": 0}
        return moot.train_cmad(data or sums(4), out=tmp_path / out, **defaults | settings)

    return run


def examples(training):
    return list(read_lines(training.folder / "examples.jsonl"))


@pytest.mark.parametrize(
    ("settings", "correct", "diverse", "aligned"),
    [
        ({}, 8, 4, True),
        ({"correctness_selection": False}, 12, 4, True),
        ({"diversity_selection": False}, 8, 8, True),
        ({"correctness_selection": False, "diversity_selection": False}, 12, 12, True),
        ({"alignment": False}, 8, 4, False),
    ],
)
def test_the_ablations(train, settings, correct, diverse, aligned):
    training = train(tau=8, pool_tau=0, **settings)
    counts = [12, correct, diverse, diverse, diverse]
    assert list(training.iterations[1].kept.values()) == counts
    texts = [text for entry in examples(training) for text in entry["strategies"]]
    assert {text.startswith("Aligned") for text in texts} == {aligned}


def test_the_pool_drops_copies_across_questions_and_iterations(train):
    training = train(sums(10), iterations=2, alignment=False)
    texts = [text for entry in examples(training) for text in entry["strategies"]]
    assert len(texts) == len(set(texts)) < training.iterations[1].kept["alignment"]


def test_changing_every_gold_answer_changes_no_example(train):
    wrong = [{**row, "gold": "4"} for row in sums(6)]
    runs = [
        train(data, out, iterations=2, validation=1, agents=2)
        for data, out in ((sums(6), "a"), (wrong, "b"))
    ]
    for name in ("examples.jsonl", "export/openai.jsonl"):
        assert (runs[0].folder / name).read_text() == (runs[1].folder / name).read_text() != ""
    assert runs[0].iterations[1].debates.n_correct < runs[1].iterations[1].debates.n_correct == 5


def test_no_example_states_the_answer(train):
    training = train(aligner=ScriptedModel("Add them up to get 4."), pool_tau=0)
    texts = [text for entry in examples(training) for text in entry["strategies"]]
    assert texts and not any("4" in text for text in texts)


def test_with_no_majority_the_message_names_the_stage(train):
    with pytest.raises(
        moot.TrainingError, match=r"correctness selection.*proposed 12, correctness 0"
    ):
        train(model=ScriptedModel([f"The answer is {n}." for n in (1, 2, 3)]))


def test_a_users_selector_replaces_both_selections(train):
    def dissenters(question, candidates):
        return [candidate for candidate in candidates if not candidate.agrees]

    kept = train(selector=dissenters).iterations[1].kept
    assert kept == {"proposed": 12, "selector": 4, "alignment": 4, "pool": 4}


def test_stages_run_apart_and_repeat_no_call(train):
    model, settings = ScriptedModel(script), {"iterations": 2, "validation": 1}
    stages = []
    for stage in ("fit", "collect", "collect", "fit", "collect", "fit", "collect"):
        before = len(model.calls)
        stages.append(train(model=model, stage=stage, **settings).next_stage)
        assert stage == "collect" or len(model.calls) == before
    assert stages == ["collect", "fit", "fit", "collect", "fit", "collect", None]
    whole = ScriptedModel(script)
    at_once = train(out="whole", model=whole, **settings)
    assert examples(at_once) == examples(train(model=model, **settings))
    assert len(model.calls) == len(whole.calls)


def test_a_crash_while_fitting_leaves_the_last_whole_generator_in_use(train, monkeypatch):
    folder = train().folder
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "moot.trainers.cmad.paper.write_json",
            lambda *_: (_ for _ in ()).throw(KeyboardInterrupt),
        )
        train(iterations=2)
    assert json.loads((folder / "generator.json").read_text())["files"] == "iteration-1/generator"
    train(model=(model := ScriptedModel(script)), iterations=2)
    assert json.loads((folder / "generator.json").read_text())["files"] == "iteration-2/generator"
    assert not model.calls


def test_a_sweep_debates_once(train):
    training = train(model=(model := ScriptedModel(script)), tau_sweep="0,8", alignment=False)
    assert [run.iterations[1].kept["diversity"] for run in training.sweep] == [8, 4]
    assert len(model.calls) == 4 * 7


def test_a_moved_library_shows_the_most_similar_questions(train, tmp_path):
    data = [
        "How many sheep are in the field?",
        "What is the price of the shoes?",
        "How fast is the train?",
    ]
    shutil.move(train(data, pool_tau=0).folder, tmp_path / "moved")
    model = ScriptedModel(script)
    moot.ask("What speed does the locomotive reach?", model=model, generator=tmp_path / "moved")
    *_, similar, strategies, _ = model.calls[0].messages
    assert "the train" in similar.text and strategies.text.startswith("1. Aligned")


def test_evaluating_on_training_questions_warns(train):
    settings = {"model": ScriptedModel(script), "generator": train().folder}
    with pytest.warns(UserWarning, match="trained on 4 of these 6"):
        found = moot.compare(sums(6), "cmad,cot", **settings)
    assert ["was trained on" in warning for warning in found.warnings] == [True, False]
    assert "cmad had a trained generator" in found.warnings[1]


def test_the_exports_use_the_serving_prompt(train):
    standing = {"instructions": "Be brief.", "agents": 2}
    folder = train(["User: what is 2 + 2?"], tau=8, **standing).folder / "export"
    (openai,), (nova,) = (read_lines(folder / name) for name in ("openai.jsonl", "nova.jsonl"))
    moot.ask(
        "User: what is 2 + 2?", method="cmad", model=(model := ScriptedModel(script)), **standing
    )
    assert [m["content"] for m in openai["messages"][:-1]] == [
        m.text for m in model.calls[0].messages
    ]
    assert [m.get("weight", 1) for m in openai["messages"] if m["role"] == "assistant"] == [0, 0, 1]
    assert nova["schemaVersion"] == "bedrock-conversation-2024" and "User:" not in json.dumps(nova)
    assert nova["messages"][-1]["content"] == [{"text": openai["messages"][-1]["content"]}]


def test_a_generator_with_no_weights_is_refused_before_any_call(train):
    with pytest.raises(moot.InputError, match="--learner library"):
        train(model=(model := ScriptedModel(script)), learner="lora")
    assert not model.calls


@pytest.mark.parametrize("fixed", [{"fixed_strategies": True}, {"strategy": "Draw it."}])
def test_fixed_strategies_leave_nothing_to_train(train, fixed):
    with pytest.raises(moot.InputError, match="nothing to train"):
        train(**fixed)


def test_a_resume_that_is_stopped_winds_no_file_back(train, monkeypatch):
    folder = train(iterations=2).folder
    files = [folder / "training.json", folder / "examples.jsonl"]
    before = [file.read_text() for file in files]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "moot.trainers.cmad.paper.PaperTrainer._fit_generator",
            lambda *_: (_ for _ in ()).throw(KeyboardInterrupt),
        )
        train(iterations=2)
    assert [file.read_text() for file in files] == before


def test_open_questions_train_too(train):
    settings = {"answer_type": "open", "judge": ScriptedModel("[[1, 2, 3]]")}
    assert train(["What helps?"], **settings).iterations[1].kept["correctness"] == 3


def test_the_report_shows_each_stage_and_threshold(train):
    from moot.trainers.cmad.report import sections

    folder = train(sums(5), tau_sweep=[0, 8], pool_tau=0, validation=1).folder
    found = {section.title: section.blocks for section in sections([folder])}
    assert found["CMAD training"][0].rows[1] == ["τ = 8", 1, 12, 8, 4, 4, 4, 4, 0]
    assert len(found["By τ"]) == 2 and found["Was the vote right?"][0].rows[0][4] == 4
    assert "Strategies before and after" in moot.write_report(folder).read_text("utf-8")


def test_a_failing_generator_stops_training_until_it_is_back(train):
    down = [OSError("down")]
    generator = ScriptedModel(lambda call: down[0] if down else script(call))
    with pytest.raises(moot.TrainingError, match=r"calls failed in 4 of 4.*down"):
        train(generator=generator)
    down.clear()
    assert train(generator=generator).iterations[1].debates.n_whole == 4


@pytest.mark.parametrize("opening", ["Sure! Here it is:\n\n", "Here it is:\n", "**Strategy:** "])
def test_an_aligners_preamble_and_rambling_are_no_example(train, opening):
    training = train(sums(1), aligner=ScriptedModel(f"{opening}Count upward. So we start."))
    assert examples(training)[0]["strategies"][0] == "Count upward."


def test_a_ceiling_holds_across_a_sweep(train):
    with pytest.raises(moot.BudgetError):
        train(tau_sweep="0,8", iterations=2, pool_tau=0, alignment=False, run_budget_calls=57)


def test_training_goes_on_without_a_question_that_is_always_filtered(train, server, hosted):
    server.fault = lambda body: "is 1 plus" in str(body) and (400, "content_filter", {})
    with pytest.warns(UserWarning, match="left out the refused questions 2"):
        training = train(**hosted)
    assert training.iterations[1].debates.n == 3 and "content_filter" in training.warnings[0]
    paid = len(server.requests)
    assert train(**hosted).warnings == training.warnings and len(server.requests) == paid
