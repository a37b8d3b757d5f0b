"""Which strategy survives a debate that converged, and the example that is made of it."""

from collections import Counter

import pytest

import moot
from moot.files import read_lines, write_lines
from moot.storage.manifests import RunDefaults
from moot.testing import ScriptedModel
from moot.trainers.finetuning import Fit
from tests.support import sums

WAYS = ["Count upward on a number line.", "Picture coins in a purse.", "Recall a memorised fact."]


def converging(right_at_first, ways=WAYS):
    def script(call):
        if call.template == "strategies":
            return "\n".join(f"{n}. {way}" for n, way in enumerate(ways, 1))
        is_wrong = call.round == 1 and call.agent not in right_at_first
        return f"The answer is {90 + call.agent if call.agent and is_wrong else 77}."

    return ScriptedModel(script)


@pytest.fixture
def train(tmp_path, embedder):
    def run(model, count=1, **settings):
        fixed = {"preset": "paper", "alignment": False, "validation": 0, "learner": "library"}
        settings = fixed | {"model": model, "embedder": embedder} | settings
        return moot.train_cmad(sums(count), out=tmp_path, **settings)

    return run


def selected(folder):
    return [row["strategies"] for row in read_lines(folder / "examples.jsonl")]


def exported(folder):
    return [row["messages"][-1]["content"] for row in read_lines(folder / "export/openai.jsonl")]


@pytest.mark.parametrize("agent", [1, 2, 3])
def test_the_strategy_that_was_right_by_itself_survives(train, agent):
    folder = train(converging({agent}), 3).folder
    assert selected(folder) == [[WAYS[agent - 1]]] * 3
    assert exported(folder) == [], "the others led their agents astray"


@pytest.mark.parametrize(
    ("right", "settings", "is_whole"),
    [
        ({1, 2, 3}, {}, True),
        ({1, 2}, {"rounds": 1}, False),
        ({1, 2}, {"rounds": 1, "correctness_selection": False}, True),
        ({1, 2, 3}, {"selector": lambda _, all: all[:1]}, False),
    ],
)
def test_an_exported_list_is_filled_up_with_right_strategies_only(train, right, settings, is_whole):
    folder = train(converging(right), tau=8, **settings).folder
    ((first,),) = selected(folder)
    lists = [[line[3:] for line in listed.splitlines()] for listed in exported(folder)]
    assert [(each[0], sorted(each)) for each in lists] == [(first, sorted(WAYS))] * is_whole


@pytest.mark.parametrize("change", [{"embed": "strategies"}, {"mask_question": True}])
def test_what_the_preset_chose_cannot_change_on_resume(train, change):
    train(converging({1}))
    with pytest.raises(moot.InputError, match=f"{next(iter(change))} was"):
        train(converging({1}), **change)


def test_among_equals_no_seat_is_favoured(train):
    counts = Counter(way for (way,) in selected(train(converging({1, 2, 3}), 18, rounds=1).folder))
    assert min(counts[way] for way in WAYS) >= 3


def test_a_selector_is_told_who_was_right_alone(train):
    training = train(converging({2}), selector=lambda _, all: [c for c in all if c.right_alone])
    assert selected(training.folder) == [[WAYS[1]]]


@pytest.mark.parametrize("third", [[], ["Write down 77 at once."]], ids=["stock", "answer"])
def test_a_list_is_never_filled_up_with_what_may_not_be_learned(train, third):
    training = train(converging({1, 2, 3}, WAYS[:2] + third))
    assert selected(training.folder)[0][0] in WAYS and exported(training.folder) == []
    assert "export/ lacks 1" in training.summary()


def test_weights_learn_the_serving_prompt_and_no_early_end(train, small, monkeypatch):
    from moot.trainers import sft
    from tests.support.models import byte_tokenizer

    lessons, model = [], converging({2})

    def fine_tune(base, examples, *_, **__):
        lessons.extend(examples)
        return Fit(examples=1, too_long=0, losses=[])

    monkeypatch.setattr("moot.trainers.cmad.paper.fine_tune", fine_tune)
    monkeypatch.setattr("moot.models.model.Model.weights", small.removeprefix("local:"))
    train(model, learner="full", instructions="Be brief.")
    (lesson,), tokenizer = lessons, byte_tokenizer()
    assert [m["content"] for m in lesson.prompt] == [m.text for m in model.calls[0].messages]

    def learned(example):
        row = sft._tokenised(example, tokenizer)
        return tokenizer.decode(row["input_ids"][row["completion_mask"].index(1) :])

    assert learned(lesson) == f"1. {WAYS[1]}\n2."
    assert tokenizer.eos_token in learned(type(lesson)(lesson.prompt, "A whole list."))


def test_the_serving_prompt_is_the_one_that_released_generators_learned(tmp_path):
    def prompt(**settings):
        moot.ask("What is 70 + 7?", model=(model := converging({1})), rounds=1, **settings)
        return model.calls[0].messages

    assert prompt() == prompt(pinned_prompts=RunDefaults.of(tmp_path).prompts)


def test_debates_that_recorded_no_others_resume_with_whole_exports(train, tmp_path):
    train(converging({1, 2, 3}))
    log = tmp_path / "iteration-1/debates/results.jsonl"
    (row,) = read_lines(log)
    del row["others"], row["format_version"]
    write_lines(log, [row | {"examples": WAYS[:1]}])
    train(model := converging({1, 2, 3}))
    assert not model.calls
    assert exported(tmp_path) == ["\n".join(f"{n}. {way}" for n, way in enumerate(WAYS, 1))]
