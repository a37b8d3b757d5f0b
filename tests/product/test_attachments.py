"""Images and files reach every agent, and are stored once at most."""

import json
import pickle
from base64 import b64encode

import pytest
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver

import moot
from moot.errors import InputError, MootError
from moot.testing import ScriptedModel
from tests.support import says

PIXELS = b"\x89PNG pretend pixels"
DATA = b64encode(PIXELS).decode()
URL = f"data:image/png;base64,{DATA}"
IMAGE = {"type": "image_url", "image_url": {"url": URL}}
PDF = {
    "type": "file",
    "file": {"file_data": f"data:application/pdf;base64,{DATA}", "filename": "a"},
}


def asking(*blocks):
    return {"messages": [HumanMessage([{"type": "text", "text": "How many?"}, *blocks])]}


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photo.PNG").write_bytes(PIXELS)
    return tmp_path / "photo.PNG"


@pytest.mark.parametrize(
    ("block", "sent"),
    [
        (IMAGE, IMAGE),
        ({"type": "image", "base64": DATA, "mime_type": "image/png"}, IMAGE),
        (
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": DATA},
            },
            IMAGE,
        ),
        (PDF, PDF),
        (
            {"type": "text-plain", "text": "Hi", "mime_type": "text/plain"},
            {"type": "text", "text": "Hi"},
        ),
    ],
)
def test_every_call_of_a_debate_has_it(server, hosted, block, sent):
    output = moot.build("cmad", **hosted).invoke(asking(block))
    assert len(server.requests) == 7
    assert all(body["messages"][-1]["content"][0] == sent for body in server.requests)
    assert DATA not in json.dumps({key: output[key] for key in output if key != "messages"})


def test_ask_and_the_command_take_paths_and_urls(cli, server, hosted, photo):
    address = f"{server.root}/photo.png"
    result = moot.ask("How many?", method="cot", images=[photo, URL, address], **hosted)
    flags = ("--method", "cot", "--model", "openai:test", "--base-url", server.url)
    cli("ask", "How many?", *flags, "--image", photo, "--image", URL, "--image", address)
    assert len(server.requests) == 2 and DATA not in result.model_dump_json()
    for body in server.requests:
        *images, words = body["messages"][0]["content"]
        assert [image["image_url"]["url"] for image in images] == [URL, URL, address]
        assert words["text"].startswith("Question: How many?")


def test_its_contents_are_part_of_a_calls_key(server, hosted, photo, tmp_path):
    for pixels in (b"one", b"two", b"one"):
        photo.write_bytes(pixels)
        moot.ask("?", method="cot", images=[photo], cache=tmp_path / "calls", **hosted)
    assert len(server.requests) == 2


def test_checkpoints_do_not_grow_with_the_agents():
    def copies(agents):
        saver = InMemorySaver()
        graph = moot.build("debate", model=ScriptedModel(), agents=agents, checkpointer=saver)
        graph.invoke(asking(IMAGE), {"configurable": {"thread_id": "1"}})
        stored = [{key: dict(value) for key, value in saver.writes.items()}, dict(saver.blobs)]
        return pickle.dumps(stored).count(DATA.encode())

    assert copies(1) == copies(6) in (1, 2)  # The input, and the message that it becomes.


def test_an_earlier_message_and_a_wordless_one():
    model = ScriptedModel()
    messages = [*asking(IMAGE)["messages"], AIMessage("Two."), HumanMessage([IMAGE])]
    moot.build("cot", model=model).invoke({"messages": messages})
    earlier, _, asked = model.calls[0].messages
    assert [part["type"] for part in asked.content] == ["image"] * 2 + ["text"]
    assert earlier.text == "How many? [attachment 1]" and asked.text.startswith("Question: (See")


def test_it_survives_a_service_that_takes_no_system_message(server, hosted, photo):
    refusal = (400, "System role not supported", {})
    server.fault = lambda body: refusal if body["messages"][0]["role"] == "system" else None
    moot.ask("?", method="cot", images=[photo], instructions="Count.", **hosted)
    assert server.answered[0]["messages"][0]["content"][0] == IMAGE


@pytest.mark.parametrize("model", ["local:nowhere/never-loaded", FakeListLLM(responses=says(1))])
def test_a_model_that_reads_only_text_says_so(model, photo):
    with pytest.raises(MootError, match="reads only text, so it cannot take images"):
        moot.ask("?", model=model, images=[photo])


def test_a_service_that_refuses_it_is_never_asked_without_it(server, hosted, photo):
    server.fault = lambda body: (400, "Not a multimodal model", {}) if DATA in str(body) else None
    with pytest.raises(MootError, match=r"refused a request with images.*Not a multimodal model"):
        moot.ask("?", method="cot", images=[photo], **hosted)
    assert not server.answered


def test_in_a_mixed_team_the_blind_abstain_and_a_blind_judge_reads_the_replies(photo):
    models = [
        ScriptedModel(says(1, 2)),
        ScriptedModel(says(1, 2), name="b"),
        FakeListLLM(responses=[""]),
    ]
    settings = {"vote": "judge", "judge": FakeListLLM(responses=says(2), name="judge"), "rounds": 1}
    result = moot.ask("?", method="debate", model=models, images=[photo], **settings)
    assert (result.answer, result.agreement) == ("2", 1 / 3)
    assert "Agent 3 abstained" in result.notes[0] and "without the attachments" in result.notes[1]


def test_escalation_has_it_and_a_budget_counts_it(photo):
    dear = ScriptedModel(name="dear")
    settings = {"method": "self-consistency", "model": ScriptedModel(says(1, 2)), "images": [photo]}
    moot.ask("?", escalate=dear, **settings)
    assert dear.calls[0].messages[0].content[0]["base64"] == DATA
    assert moot.ask("?", budget_tokens=2000, **settings).usage.calls == 1


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (asking({"type": "image_url", "image_url": {"url": "photo.png"}}), "no local file"),
        (asking({"type": "image", "url": "file:photo.png"}), "no local file"),
        (asking({"type": "image", "base64": "A" * 27_000_000, "mime_type": "image/png"}), "20 MB"),
        ({"question": "?", "messages": [SystemMessage([IMAGE])]}, "system message"),
    ],
)
def test_a_graph_refuses(given, said):
    with pytest.raises(InputError, match=said):
        moot.build("cot", model=ScriptedModel()).invoke(given)


def test_a_part_of_no_known_type_is_noted():
    output = moot.build("cot", model=ScriptedModel()).invoke(asking({"type": "hologram"}))
    assert "hologram was left out" in output["notes"][0]


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [("a.png", None, "Cannot read"), ("a.txt", 1, "`documents`"), ("a.jpg", 20_000_001, "20 MB")],
)
def test_ask_refuses(tmp_path, name, size, said):
    if size:
        (tmp_path / name).write_bytes(bytes(size))
    with pytest.raises(InputError, match=said):
        moot.ask("?", model=ScriptedModel(), images=[tmp_path / name])


def test_an_evaluation_shows_a_named_column_of_images(server, hosted, photo, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("question,gold,photo\nHow many?,4,photo.PNG\n")
    with pytest.warns(UserWarning, match="images=photo"):
        moot.evaluate(data, method="cot", **hosted)
    settings = {"method": "cot", "columns": {"images": "photo"}, "out": tmp_path / "run", **hosted}
    assert moot.evaluate(data, **settings).accuracy == 1
    assert [DATA in str(body) for body in server.requests] == [False, True]
    assert not any(DATA.encode() in path.read_bytes() for path in (tmp_path / "run").rglob("*.*"))
    assert moot.replay(tmp_path / "run", out=tmp_path / "again").accuracy == 1
    photo.write_bytes(b"another")
    with pytest.raises(InputError, match="the data changed"):
        moot.evaluate(data, **settings)
