"""The debates that do not end in a majority: judged-debate, reconcile and mixture."""

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.policies.stated_confidence import rescaled, split_confidence
from moot.testing import ScriptedModel
from tests.debate.test_history import calls, kinds, quoted
from tests.debate.test_methods import signed
from tests.support import says, sums

OWN_RULES = ("judged-debate", "reconcile", "mixture")


def judged(judge, script=("The answer is 4.", "The answer is 5."), **settings):
    judge = ScriptedModel(judge, name="judge")
    model = ScriptedModel(script)
    return moot.ask("?", method="judged-debate", model=model, judge=judge, **settings), judge


def slow_to_decide(call):
    return "Undecided." if "Undecided" in call.prompt else "The answer is 5."


def sure(*pairs):
    return [f"The answer is {answer}.\nConfidence: {percent}%" for answer, percent in pairs]


def test_the_sides_speak_in_turn_and_the_negative_opens_by_disagreeing():
    sent = calls(method="judged-debate", history="fresh")
    assert [quoted(call) for call in sent.values()] == [[], ["1-1"], ["1-1", "1-2"], ["1-2", "2-1"]]
    assert ["You disagree" in call.prompt for call in sent.values()] == [False, True, False, False]


def test_each_side_keeps_its_own_chat_under_the_preset():
    sent = calls(method="judged-debate", preset="paper")
    for agent, other in ((1, "1-2"), (2, "2-1")):
        assert kinds(sent[2, agent]) == ["human", "ai", "human"]
        assert sent[2, agent].messages[:1] == sent[1, agent].messages
        assert quoted(sent[2, agent]) == [other]


def test_a_judge_who_gives_an_answer_ends_the_debate():
    result, _ = judged("The answer is 5.", rounds=3)
    assert (result.answer, result.stop_reason, result.usage.calls) == ("5", "judged", 3)
    assert (result.agreement, result.tie, result.reply) == (0.5, False, "The answer is 5.")
    assert [turn.role for turn in result.turns] == ["affirmative", "negative"]


def test_an_undecided_judge_hears_every_round_and_must_decide_at_the_last():
    result, judge = judged(slow_to_decide, signed, rounds=3)
    assert [len(quoted(call)) for call in judge.calls] == [2, 4, 6]
    assert (result.answer, result.stop_reason, result.usage.calls) == ("5", "rounds", 9)
    assert result.notes == ["The judge gave an answer that neither side gave."]


@pytest.mark.parametrize(
    "ruling",
    [
        "It may be 4 or 5. **Undecided**",
        AIMessage("The answer is 5. But then", response_metadata={"finish_reason": "length"}),
        ValueError("Down."),
    ],
)
def test_a_ruling_that_is_not_final_lets_the_debate_go_on(ruling):
    assert len(judged(ruling, retries=0)[0].turns) == 4


@pytest.mark.parametrize("budget", [3, 4, 5])
def test_a_budget_keeps_a_call_for_the_last_ruling(budget):
    result, _ = judged(slow_to_decide, budget_calls=budget)
    assert (result.answer, result.usage.calls) == ("5", budget)


def test_the_vote_stands_if_the_judge_never_decides():
    result, _ = judged("Undecided")
    assert (result.answer, result.tie) == ("4", True)
    assert result.notes == ["The judge gave no answer, so the sides' vote stands."]


def test_reconcile_weighs_votes_by_rescaled_confidence():
    model = ScriptedModel(sure((4, 70), (4, 60), (5, 95)))
    result = moot.ask("?", method="reconcile", model=model)
    assert (result.answer, result.votes, result.confidence) == ("5", {"5": 0.8, "4": 0.4}, None)
    assert result.reply == "The answer is 5."
    shown = next(call.prompt for call in model.calls if (call.round, call.agent) == (2, 1))
    fours = shown.split("2 attempts give the answer 4.")[1].split("1 attempt gives")[0]
    assert "Your attempt, with confidence 70%" in fours and "60%" in fours and "95%" not in fours
    assert all('"Confidence:"' in call.prompt for call in model.calls)


def test_reconcile_ends_once_all_agree():
    model = ScriptedModel(lambda call: says(call.agent if call.round == 1 else 4)[0])
    result = moot.ask("?", method="reconcile", model=model, rounds=5)
    assert (result.answer, result.stop_reason, result.usage.calls) == ("4", "unanimous", 6)


def test_a_missing_confidence_has_the_least_weight_and_a_note():
    model = ScriptedModel([*says(4), *sure((5, 80))])
    result = moot.ask("?", method="reconcile", model=model, agents=2)
    assert result.votes == {"5": 0.5, "4": 0.1}
    assert "No confidence was stated by agent 1" in result.notes[0]


def test_the_steps_of_the_rescaling():
    stated = (0, 0.6, 0.61, 0.79, 0.8, 0.89, 0.9, 0.99, 1)
    assert list(map(rescaled, stated)) == [0.1, 0.1, 0.3, 0.3, 0.5, 0.5, 0.8, 0.8, 1]


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("The answer is 4.\n\n**Confidence:** 0.85", 0.85),
        ("The answer is 4. (Confidence: 90)", 0.9),
        ("The answer is 4. Confidence level: 7/10", 0.7),
        ("The answer is 4.\nConfidence:\n1%", 0.01),
        ("The answer is 4. My confidence is .5.", 0.5),
        ("The answer is 4. Confidence:100%, as 2 and 2 are small.", 1),
        ("The answer is 4.\nConfidence: As 4 is even, my trust in this answer is 95%.", 0.95),
        ("The answer is 4. Confidence: 70%.\n\nConfidence: high", 0.7),
        ("Confidence: 80%. The answer is 4.", 0.8),
        ("The answer is 4. Confidence: high, after 2 checks.", None),
        ("The answer is 4. Confidence: 400%", None),
    ],
)
def test_a_confidence_is_read_and_never_taken_for_the_answer(text, share):
    assert split_confidence(text) == ("The answer is 4.", share)


def test_a_confidence_that_the_question_is_about_is_left_alone():
    text = "The confidence level is 95%, so the confidence interval is 4 wide."
    assert split_confidence(text) == (text, None)


def test_each_layer_and_then_the_aggregator_read_the_whole_layer_before():
    model, judge = ScriptedModel(signed), ScriptedModel("So the answer is 7.", name="judge")
    result = moot.ask("?", method="mixture", model=model, judge=judge, preset="paper")
    assert (result.answer, result.reply, result.usage.calls) == ("7", "So the answer is 7.", 7)
    for layer, call in ((1, model.calls[-1]), (2, judge.calls[0])):
        assert (call.template, kinds(call)) == ("aggregate", ["human"])
        assert sorted(quoted(call)) == [f"{layer}-{agent}" for agent in (1, 2, 3)]


@pytest.mark.parametrize(("method", "shared"), [("judged-debate", 1), ("mixture", 3)])
def test_the_opening_calls_are_debates_own(tmp_path, method, shared):
    model = ScriptedModel(signed)
    moot.ask("?", method="debate", model=model, cache=tmp_path)
    model.calls.clear()
    result = moot.ask("?", method=method, model=model, cache=tmp_path)
    assert result.usage.calls - len(model.calls) == shared


@pytest.mark.parametrize("method", OWN_RULES)
def test_labels_fields_and_open_answers(method):
    def ask(script, **settings):
        return moot.ask("?", method=method, model=ScriptedModel(script), **settings)

    asked = "\nConfidence: 90%" * (method == "reconcile")
    assert ask(f"The answer is spam.{asked}", labels=["ham", "spam"]).answer == "spam"
    schema = {"type": "object", "properties": {"confidence": {"type": "number"}}}
    by_fields = ask('{"confidence": 3}', output_schema=schema, vote="fields")
    assert (by_fields.structured, by_fields.notes) == ({"confidence": 3}, [])
    wrote = ask(lambda call: "Rest." + asked * bool(call.agent), answer_type="open")
    assert wrote.answer == wrote.reply == "Rest."


@pytest.mark.parametrize("method", OWN_RULES)
def test_a_vote_on_tool_calls(method):
    proposal = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])
    look = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
    graph = moot.build(method, model=ScriptedModel(proposal))
    output = graph.invoke({"question": "?", "actions": [look]})
    assert [call["name"] for call in output["tool_calls"]] == ["look"]


@pytest.mark.parametrize("method", OWN_RULES)
def test_only_a_replay_gives_the_majority_in_place_of_the_methods_rule(tmp_path, method):
    model = ScriptedModel(lambda call: sure((4, 10) if call.agent in (1, 3) else (5, 100))[0])
    with pytest.warns(UserWarning, match="`vote` is ignored"):
        run = moot.evaluate(sums(1), method=method, model=model, vote="majority", out=tmp_path)
    plain = moot.replay(run.folder, vote="majority")
    runs = (run, moot.replay(run.folder), plain, moot.replay(plain.folder))
    assert [next(one.rows())["answer"] for one in runs] == ["5", "5", "4", "4"]


@pytest.mark.filterwarnings("ignore:.*not recorded")
@pytest.mark.parametrize("method", OWN_RULES)
def test_a_shorter_replay_needs_a_call_unless_the_rule_is_a_vote(method):
    def script(call):
        return says(f"{call.round}{call.agent}")[0] if call.agent else slow_to_decide(call)

    run = moot.evaluate(sums(1), method=method, model=ScriptedModel(script))
    error = next(moot.replay(run.folder, rounds=1).rows())["error"]
    assert error is None if method == "reconcile" else error.startswith("Not recorded")


@pytest.mark.filterwarnings("ignore:.*only the first two")
def test_each_is_matched_with_the_models_that_it_seats_and_has_a_report(tmp_path):
    team = [ScriptedModel("The answer is 2.", name=name) for name in "abc"]
    found = moot.compare(sums(1), list(OWN_RULES), model=team, out=tmp_path)
    arms = {arm.label: arm for arm in found.arms}
    for method, models in zip(OWN_RULES, ("ab", "abc", "abc"), strict=True):
        assert set(arms[arms[method].baseline].usage.by_model) == set(models)
    moot.write_report(tmp_path, out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(method in page for method in OWN_RULES)


def test_a_tuned_policy_refuses_a_debate_whose_rule_it_would_not_follow(tmp_path):
    with pytest.raises(moot.InputError, match="cannot use mixture"):
        moot.tune(sums(40), model=ScriptedModel(), methods=["mixture"], out=tmp_path)
