"""A method, a setting and the reader's version are each declared in one place."""

import json
import shutil
import subprocess
import sys

import pytest
from langgraph.types import Overwrite

import moot
from moot.answers.equivalence import group
from moot.answers.reading import read
from moot.evaluation.grading import READER_VERSION
from moot.files import digest
from moot.graphs import METHODS
from moot.prompts import Prompts
from moot.settings import Settings
from moot.testing import ScriptedModel
from tests.answers import test_reading
from tests.support import ROOT, says

NEW_METHOD = """
from moot.graphs.loop import DebateGraph
from moot.graphs.method import DEBATE, Method

def pin(asked):
    return {"agents": 2}

def build(resources):
    return DebateGraph(resources, pin).add_rounds()

METHOD = Method("pair", build, pin=pin, settings=DEBATE - {"agents"}, templates={"revise"})
"""
USES_IT = """
import moot, moot.studio, moot.testing
moot.evaluate(["?"], method="pair", agents=5, model=moot.testing.ScriptedModel(), out="run")
print(moot.replay("run", lead=2).usage.calls, moot.studio.pair.name)
"""


@pytest.mark.slow
def test_a_new_method_is_one_file(tmp_path):
    shutil.copytree(ROOT / "moot", tmp_path / "moot")
    (tmp_path / "moot/graphs/pair.py").write_text(NEW_METHOD)
    done = subprocess.run(
        [sys.executable, "-c", USES_IT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "2 pair\n" and "pair does not use it" in done.stderr


def test_each_method_names_real_things_and_is_offered_in_studio():
    offered = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    for name, method in METHODS.items():
        assert offered[name] == f"moot.studio:{name.replace('-', '_')}"
        assert method.settings <= set(Settings.names())
        assert method.templates <= set(Prompts().built_in)


def test_the_readers_version_is_raised_when_it_reads_otherwise():
    """If this fails, raise READER_VERSION, and put the new pair here."""
    replies = [line.replace("~", "The answer is") for line in test_reading.FREE.splitlines()]
    readings = [read(reply.partition("¦")[0].rstrip("? ")) for reply in replies]
    answers = [reading.answer for reading in readings]
    outcome = [answers, [reading.is_plain for reading in readings], group(answers[:60], "auto", ())]
    assert (READER_VERSION, digest(outcome)[:12]) == (1, "84e599c8728b")


def test_every_note_has_a_code():
    model = ScriptedModel([RuntimeError("Down."), *says(4, 4)])
    result = moot.ask("?", method="debate", model=model)
    assert result.notes and result.note_codes == dict.fromkeys(result.notes, "turn")


@pytest.mark.parametrize(
    ("settings", "entered"),
    [({}, set()), ({"summarise": True}, {"summarise"}), ({"review_below": 0.5}, {"review"})],
)
def test_a_step_that_is_off_is_not_entered(settings, entered):
    graph = moot.build("debate", model=ScriptedModel())
    nodes = {
        node for update in graph.stream({"question": "?"}, context=settings) for node in update
    }
    assert nodes & {"summarise", "review"} == entered


def test_what_a_step_does_to_its_copies_reaches_no_other_step():
    async def meddle(state, step):
        step.task["question"] = "Altered"
        for turn in step.transcript.turns:
            turn.text = "Altered"
        return {"stop_reason": Overwrite(None)}

    def build(resources):
        return moot.DebateGraph(resources).add_rounds(between=("meddle", meddle))

    moot.ask("?", method=build, model=(model := ScriptedModel()))
    assert len(model.calls) == 6 and not any("Altered" in call.prompt for call in model.calls)
