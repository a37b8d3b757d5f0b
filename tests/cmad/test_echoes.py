"""What Moot's own prompts supplied is never learned as a strategy."""

import pytest

import moot
from moot.files import read_lines
from moot.nodes.cmad.filters import Echoes
from moot.nodes.intake import read_task
from moot.prompts import Prompts
from moot.testing import ScriptedModel
from tests.support import sums

OWN = "Count upward on a number line."
EXAMPLE = "Solve it by working backwards: start from the end, and undo each event."


@pytest.mark.parametrize(
    ("strategy", "is_echo"),
    [
        *((line, True) for line in Prompts().lines("stock_strategies")),
        (EXAMPLE.upper(), True),
        ("Solve it by working backwards: start from the end, and undo every event", True),
        ("Go in reverse: start from the end, and undo each event, then add up the pears.", True),
        ("Solve it by working backwards: start from the pears left, and undo each day.", False),
        ("Solve it by working backwards.", False),
        (OWN, False),
    ],
)
def test_a_copy_is_told_from_a_strategy_for_the_question(strategy, is_echo):
    task = read_task({"question": "Two pears go each day. How many are left?"}, "auto")
    assert (strategy in Echoes(Prompts(), task)) == is_echo


def train(out, listed, **settings):
    def script(call):
        if call.template == "align":  # It parrots its own prompt's example.
            return call.messages[2].text
        return listed if call.template == "strategies" else "The answer is 4."

    settings |= {"credit": "consensus", "validation": 0, "diversity_selection": False}
    return moot.train_cmad(sums(2), model=ScriptedModel(script), out=out, **settings)


@pytest.mark.parametrize("settings", [{}, {"selector": lambda _, everyone: everyone}])
def test_only_the_generators_own_strategies_are_learned(tmp_path, settings):
    training = train(tmp_path, f"1. {EXAMPLE}\n2. {OWN}", **settings)
    assert [row["strategies"] for row in read_lines(tmp_path / "examples.jsonl")] == [[OWN]] * 2
    assert "set aside 4 stock or copied" in training.summary()


def test_with_only_stock_strategies_it_learns_what_the_aligner_wrote(tmp_path):
    train(tmp_path, "I cannot say.", aligner=ScriptedModel(OWN, name="aligner"))
    assert [row["strategies"] for row in read_lines(tmp_path / "examples.jsonl")] == [[OWN]] * 2


def test_a_generator_with_nothing_of_its_own_is_named_as_the_cause(tmp_path):
    with pytest.raises(moot.TrainingError, match="every strategy was a stock one"):
        train(tmp_path, "I cannot say.")
