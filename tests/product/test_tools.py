import json

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.testing import ScriptedModel
from tests.support import TINY


def divide(a: int, b: int) -> float:
    """Divide a by b."""
    return a / b


def calling(name, **args):
    request = AIMessage("", tool_calls=[{"name": name, "args": args, "id": "1"}])
    return ScriptedModel(
        lambda call: (
            f"The answer is 4. {call.prompt}" if call.messages[-1].type == "tool" else request
        )
    )


def test_an_agent_uses_a_tool_over_openais_protocol_and_the_calls_are_stored(
    server, hosted, tmp_path
):
    function = {"name": "divide", "arguments": json.dumps({"a": 9, "b": 2})}
    request = {
        "content": None,
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    server.reply = lambda body: (
        f"The answer is {last['content']}"
        if (last := body["messages"][-1])["role"] == "tool"
        else request
    )
    for _ in range(2):
        result = moot.ask("?", method="cot", tools=[divide], cache=tmp_path, **hosted)
        assert (result.answer, result.usage.calls, len(server.requests)) == ("4.5", 2, 2)
    assert result.turns[0].tool_calls == [
        {"name": "divide", "args": {"a": 9, "b": 2}, "output": "4.5"}
    ]


@pytest.mark.parametrize(
    ("name", "cause"), [("divide", "division by zero"), ("fly", "no tool named")]
)
def test_a_tool_that_raises_does_not_lose_the_debate(name, cause):
    result = moot.ask("?", method="cot", model=calling(name, a=1, b=0), tools=[divide])
    assert result.answer == "4" and cause in result.notes[0] and cause in result.turns[0].text


def test_tool_steps_are_limited():
    endless = ScriptedModel(
        AIMessage("", tool_calls=[{"name": "divide", "args": {"a": 1, "b": 1}, "id": "1"}])
    )
    result = moot.ask("?", method="cot", model=endless, tools=[divide], tool_steps=2)
    assert (result.usage.calls, len(result.turns[0].tool_calls)) == (3, 2)
    assert "no more tools" in endless.calls[-1].prompt and "after 2 tool steps" in result.notes[0]


def test_a_model_that_cannot_call_tools_says_so():
    with pytest.raises(moot.InputError, match="cannot call tools"):
        moot.ask("?", method="cot", model=TINY, tools=[divide])


async def test_a_debate_is_a_tool():
    tool = moot.as_tool("debate", model=ScriptedModel())
    assert list(tool.args) == ["question"]
    assert tool.invoke({"question": "?"}) == "The answer is 42.\n\nAgreement: 100%"
    call = {"type": "tool_call", "name": "debate", "args": {"question": "?"}, "id": "1"}
    assert (await tool.ainvoke(call)).artifact["usage"]["calls"] == 6


def test_an_agent_with_one_call_left_is_told_to_answer():
    request = AIMessage("", tool_calls=[{"name": "divide", "args": {"a": 1, "b": 1}, "id": "1"}])
    model = ScriptedModel(lambda call: "The answer is 4." if "no more" in call.prompt else request)
    result = moot.ask("?", method="debate", model=model, tools=[divide], budget_calls=3)
    assert (result.answer, result.usage.calls, len(result.turns[0].tool_calls)) == ("4", 3, 2)
