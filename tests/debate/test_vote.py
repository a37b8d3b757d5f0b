import pytest

import moot
from moot.testing import ScriptedModel
from tests.support import says


def debate(*rounds, **settings):
    model = ScriptedModel(lambda call: rounds[call.round - 1][call.agent - 1])
    settings = {"agents": len(rounds[0]), "rounds": len(rounds), "retries": 0, **settings}
    return moot.ask("How much?", method="debate", model=model, **settings)


def test_equivalent_answers_vote_together():
    result = debate(says(3, "1/2", 0.5))
    assert (result.answer, result.agreement, result.tie) == ("0.5", 2 / 3, False)


def test_only_the_last_round_votes():
    assert debate(says(1, 1, 1), says(1, 2, 2)).answer == "2"


def test_a_tie_goes_to_support_over_all_rounds_and_then_the_lowest_agent():
    assert debate(says(3, 3, 1), says(1, 2, 3)).answer == "3"
    result = debate(says(9, 8, 7), says(5, 6, 4))
    assert (result.answer, result.tie) == ("5", True)


def test_abstainers_count_against_agreement():
    result = debate(["I cannot say.", RuntimeError("broken"), *says(7)])
    assert (result.answer, result.agreement) == ("7", 1 / 3)
    assert "broken" in result.turns[1].error


def test_no_answer_at_all_is_none():
    result = debate(["I cannot say."] * 3)
    assert (result.answer, result.agreement, result.reply) == (None, 0, "I cannot say.")


def test_if_every_agent_fails_the_error_is_typed():
    with pytest.raises(moot.DebateError, match=r"Every agent failed in round 1.*broken"):
        debate([RuntimeError("broken")] * 3)


def test_thinking_is_never_the_answer_nor_shown_to_peers():
    result = debate(["<think>The answer is 1.</think>The answer is 2."])
    assert (result.answer, result.reply) == ("2", "The answer is 2.")


def test_a_cut_off_reply_is_marked_and_its_last_number_is_no_answer():
    turn = debate(["We have 3 apples and 4 pears, so 7."], max_tokens=4).turns[0]
    assert (turn.cut_off, turn.answer) == (True, None)


def test_the_reply_is_one_that_saw_no_peers_if_any_was_right():
    result = debate(["It is 2 + 2. The answer is 4.", *says(5)], ["Like him. The answer is 4."] * 2)
    assert result.reply == "It is 2 + 2. The answer is 4."


@pytest.mark.parametrize(
    "talk",
    ["Attempt 2 is wrong.", "I agree with the other agents.", "My previous answer was too low."],
)
def test_talk_of_the_debate_is_left_out_of_the_reply(talk):
    result = debate(says(1, 2), [f"{talk} Two and two make 4. The answer is 4."] * 2)
    assert result.reply == "Two and two make 4. The answer is 4."


def test_two_missing_answers_are_no_lead():
    result = debate(["Unsure.", "Unsure.", *says(4)], lead=2)
    assert (result.answer, len(result.turns)) == ("4", 3)


def test_a_failed_first_wave_falls_back_on_the_other_agents():
    assert debate([RuntimeError(), RuntimeError(), *says(4)], lead=2).answer == "4"


@pytest.mark.parametrize(
    ("method", "calls"),
    [
        ("cmad", 3),
        ("mlc", 2),
        ("dmad", 2),
        ("agora", 2),
        ("self-consistency", 2),
        ("self-contrast", 3),
    ],
)
def test_every_method_that_votes_can_stop_early(method, calls):
    result = moot.ask("?", method=method, model=ScriptedModel(), lead=2)
    assert (result.usage.calls, result.stop_reason, result.agreement) == (calls, "lead", 1)


def test_if_the_last_round_has_no_answer_the_earlier_ones_stand():
    result = debate(says(4, 4, 5), ["All attempts are correct."] * 3)
    assert (result.answer, result.agreement) == ("4", 2 / 3) and "earlier" in result.notes[-1]
