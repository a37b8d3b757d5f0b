import json
import re

import pytest

import moot
from moot.testing import ScriptedModel


def by_first_word(call):
    groups = {}
    for number, word in re.findall(r"Reply (\d):\n(\w+)", call.prompt):
        groups.setdefault(word, []).append(int(number))
    return f"My groups: {json.dumps(list(groups.values()))}"


def debate(replies, judge, question="What helps?", **settings):
    models = {"model": ScriptedModel(replies), "judge": judge}
    return moot.ask(question, method="debate", answer_type="open", **models, **settings)


def test_the_judges_groups_are_the_vote_whatever_the_shuffle():
    judge = ScriptedModel(by_first_word)
    for number in range(6):
        result = debate(["Run.", "Sleep well.", "Sleep more."], judge, f"What helps {number}?")
        assert (result.reply, result.answer, result.agreement) == (
            "Sleep well.",
            "Sleep well.",
            2 / 3,
        )
    assert len({re.search(r"Reply 1:\n(.*)", call.prompt)[1] for call in judge.calls}) > 1
    assert not any("gent" in call.prompt for call in judge.calls)


def test_open_answers_stop_early():
    result = debate(["Sleep well.", "Sleep more.", "Run."], ScriptedModel(by_first_word), lead=2)
    assert (result.stop_reason, result.usage.calls) == ("lead", 3)


@pytest.mark.parametrize(
    "verdict", ["They are alike.", "[[1, 2], [2, 3]]", "[[1, [2]], [3]]", OSError()]
)
def test_an_unreadable_judge_does_not_lose_the_debate(verdict):
    result = debate(["Run.", "Sleep.", "Eat."], ScriptedModel(verdict), rounds=1)
    assert (result.reply, result.agreement, result.tie) == ("Run.", 1 / 3, True)
    assert "no readable groups" in result.notes[-1]


def test_a_later_rounds_reply_is_rewritten_to_stand_alone():
    def script(call):
        return {"solve": "Restart it.", "revise": "Like them: restart.", "standalone": "Restart."}[
            call.template
        ]

    result = debate(script, ScriptedModel(by_first_word))
    assert (result.reply, result.agreement, result.usage.calls) == ("Restart.", 1, 9)


@pytest.mark.parametrize("calls", range(1, 10))
def test_no_budget_costs_agreeing_replies_their_agreement(calls):
    result = debate(["Sleep."], ScriptedModel(by_first_word), budget_calls=calls)
    assert (result.reply, result.agreement) == ("Sleep.", 1) and result.usage.calls <= calls
    assert (result.stop_reason == "budget_calls") == (calls < 8)


def test_if_the_judge_fails_later_the_round_that_it_grouped_stands():
    judge = ScriptedModel(lambda call: by_first_word(call) if call.round == 1 else "Hm.")
    assert debate(["Sleep."], judge).agreement == 1
