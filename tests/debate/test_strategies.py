import pytest

import moot
from moot.testing import ScriptedModel

THREE = ["Use algebra.", "Draw it.", "Guess."]


def proposed(text, **settings):
    return moot.ask("?", model=ScriptedModel(), generator=ScriptedModel(lambda _: text), **settings)


@pytest.mark.parametrize(
    "text",
    [
        "1. Use algebra.\n2. Draw it.\n3. Guess.",
        "Here you are:\n\n1) **Use algebra.**\n\n2) Draw it.\n\n3) Guess.\n\nI hope that helps!",
        "- Use algebra.\r\n- Draw it.\r\n- Guess.",
        "**Strategy 1:** Use algebra.\n**Strategy 2:** Draw it.\n**Strategy 3:**\nGuess.",
        "1. Use algebra.\n2. Draw it.\n3. Guess.\n4. Ask a friend.",
        '["Use algebra.", "Draw it.", "Guess."]',
        "Use algebra.\nDraw it.\nGuess.",
    ],
)
def test_lists_as_models_write_them(text):
    result = proposed(text)
    assert (result.strategies, result.notes) == (THREE, [])


def test_sub_items_stay_in_their_strategy():
    result = proposed("1. Use algebra:\n   - name x\n2. Draw it.\n3. Guess.")
    assert result.strategies[0] == "Use algebra: - name x"


@pytest.mark.parametrize(
    "text", ["1. Use algebra.", "1. Use algebra.\n2. use algebra.\n3. Use algebra."]
)
def test_a_short_list_is_topped_up_and_says_so(text):
    result = proposed(text)
    assert result.strategies[0].lower() == "use algebra." and len(set(result.strategies)) == 3
    assert "gave 1 of 3" in result.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Step 1: Look at the apples.\nStep 2: Take some away.\nStep 3: Count.",
        "1. Look at the apples.\n2. Then take some away.\n3. Finally, count.",
        "1. Identify the apples.\n2. Subtract those eaten.\n3. Calculate the rest.",
    ],
)
def test_the_steps_of_one_solution_are_not_strategies(text):
    result = proposed(text)
    assert "steps of one solution" in result.notes[0]
    assert not any("apples" in strategy for strategy in result.strategies)


def test_a_result_is_cut_from_a_strategy():
    result = proposed("1. Use algebra: 5 + 3 = 8.\n2. Draw it. The answer is 8.\n3. Guess.")
    assert result.strategies == THREE and "gave away" in result.notes[0]


def test_a_failed_generator_does_not_lose_the_debate():
    result = proposed(RuntimeError("down"))
    assert result.answer == "42" and len(result.strategies) == 3 and "down" in result.notes[0]


def test_fixed_strategies_need_no_call():
    assert proposed("", fixed_strategies=True).usage.calls == 6
