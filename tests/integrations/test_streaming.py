"""A synthesis reaches the caller while it is being written."""

import asyncio
import threading

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

import moot
from moot.integrations.chat import Draft, before_stop
from moot.testing import ScriptedModel

ASKED = [{"role": "user", "content": "Should we ship on Friday?"}]
ADVICE = "Ship on Monday, and keep a way back."


def council(judge):
    agents = ScriptedModel(["I would wait a little.", "Have a rollback ready."])
    return {"method": "self-consistency", "model": agents, "judge": judge, "vote": "synthesis"}


def halting(then):
    """A judge that writes one word, and then awaits `then`."""

    class Halting(ScriptedModel):
        async def _astream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk(content="Ship"))
            await then()
            yield ChatGenerationChunk(message=AIMessageChunk(content=" later."))

    return Halting()


def texts(chunks):
    return (chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content)


def test_a_synthesis_streams_word_by_word_up_to_a_stop_or_the_cap():
    model = moot.as_model(**council(ScriptedModel(ADVICE)))
    pieces = [chunk.text for chunk in model.stream(ASKED) if chunk.text]
    assert ("".join(pieces), len(pieces)) == (ADVICE, len(ADVICE.split()))
    assert "".join(chunk.text for chunk in model.stream(ASKED, stop=[", and"])) == "Ship on Monday"
    endings = [model.invoke(ASKED, max_tokens=cap).response_metadata for cap in (6, 60)]
    assert [ending["finish_reason"] for ending in endings] == ["length", "stop"]


def test_the_first_word_arrives_before_the_rest_and_leaving_cancels_the_judge(serving):
    cancelled = threading.Event()

    async def forever():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    completions = serving(**council(halting(forever))).chat.completions
    with completions.create(model="self-consistency", messages=ASKED, stream=True) as chunks:
        assert next(texts(chunks)) == "Ship"
    assert cancelled.wait(60)

    cancelled.clear()
    chunks = moot.as_model(**council(halting(forever))).stream(ASKED)
    assert next(chunks).text == "Ship"
    chunks.close()
    assert cancelled.wait(60)


def test_a_reply_that_breaks_off_ends_its_stream_with_an_error(serving):
    async def fail():
        raise RuntimeError("The judge fell over.")

    completions = serving(**council(halting(fail))).chat.completions
    pieces = texts(completions.create(model="self-consistency", messages=ASKED, stream=True))
    assert next(pieces) == "Ship"
    with pytest.raises(openai.APIError, match="failed partway"):
        next(pieces)
    whole = completions.create(model="self-consistency", messages=ASKED)
    assert whole.choices[0].message.content == "I would wait a little."


TEXT = st.text("ab \n", min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(TEXT, max_size=6), st.lists(TEXT, max_size=3))
def test_a_stream_gives_the_text_of_the_whole_reply_however_it_is_split(tokens, stop):
    sent = []
    draft, reply = Draft(stop, sent.append), before_stop("".join(tokens).strip(), stop)
    for token in tokens:
        draft.add(token)
    draft.finish(reply)
    assert "".join(sent) == reply
