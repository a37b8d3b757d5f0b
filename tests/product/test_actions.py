"""Agents vote on the next action, and nothing is run."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

import moot
from moot.errors import InputError
from moot.testing import ScriptedModel
from tests.support import says


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


ACTIONS = [tool("refund", order={"type": "string"}, euros={"type": "number"}), tool("close")]
ASKED = {"messages": [HumanMessage("Refund order A1.")], "actions": ACTIONS}
CLOSE = ("close", {})


def calls(*pairs):
    return AIMessage("", tool_calls=[{"name": n, "args": a, "id": "1"} for n, a in pairs])


def refund(euros):
    return "refund", {"order": "A1", "euros": euros}


def vote(*replies, given=ASKED, **settings):
    model = ScriptedModel(list(replies))
    graph = moot.build("self-consistency", model=model, samples=len(replies), **settings)
    return graph.invoke(given)


def made(output):
    return [(call["name"], call["args"]) for call in output["tool_calls"]]


def test_the_same_calls_with_arguments_in_any_order_are_one_vote():
    reordered = calls(("refund", {"euros": 5.0, "order": "A1"}), CLOSE)
    output = vote(calls(refund(50)), calls(refund(5), CLOSE), reordered)
    assert made(output) == [refund(5), CLOSE]
    assert output["agreement"] == pytest.approx(2 / 3)
    message = output["messages"][-1]
    assert (message.text, message.tool_calls) == ("", output["tool_calls"])


def test_ids_are_new_even_when_the_replies_are_stored(tmp_path):
    outputs = [vote(calls(refund(5), CLOSE), cache=tmp_path) for _ in range(2)]
    assert len({call["id"] for output in outputs for call in output["tool_calls"]}) == 4


@pytest.mark.parametrize(
    ("texts", "settings"),
    [
        (says(1, 2, 3), {}),
        (["Which order do you mean?", "Shall I?", "Is that all?"], {}),
        (["No.", "I cannot.", "Sorry."], {"answer_type": "open", "judge": ScriptedModel("?")}),
    ],
)
def test_texts_are_pooled_against_a_call(texts, settings):
    output = vote(calls(CLOSE), calls(CLOSE), *texts, **settings)
    assert (output["tool_calls"], output["reply"]) == ([], texts[0])


def test_texts_that_win_are_decided_among_themselves():
    output = vote(calls(CLOSE), calls(CLOSE), *says(1, 2, 2.0))
    assert (output["answer"], output["agreement"]) == ("2", 0.4)


@pytest.mark.parametrize("settings", [{}, {"answer_type": "open"}, {"vote": "synthesis"}])
def test_a_call_that_wins_is_neither_rewritten_nor_restated(settings):
    given = ASKED | {"output_schema": {"type": "object"}}
    output = vote("Hello.", calls(CLOSE), calls(CLOSE), given=given, **settings)
    assert (made(output), output["structured"], output["usage"]["calls"]) == ([CLOSE], None, 3)


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (calls(("wipe", {})), "not one of the tools"),
        (calls(refund("five")), "euros: 'five' is not of type 'number'"),
        (calls(CLOSE, ("refund", {})), "required"),
    ],
)
def test_a_call_that_could_not_be_run_casts_no_vote(bad, why):
    output = vote(bad, bad, calls(refund(5)))
    assert made(output) == [refund(5)] and why in output["notes"][0]


def test_arguments_that_are_not_json_do_not_pass_for_text(server, hosted):
    call = {"id": "1", "type": "function", "function": {"name": "close", "arguments": "{oops"}}
    server.reply = lambda body: {"content": "The answer is 4.", "tool_calls": [call]}
    output = moot.build("cot", **hosted).invoke(ASKED)
    assert (output["answer"], output["tool_calls"]) == (None, [])
    assert "do not fit close" in output["notes"][0]


@pytest.mark.parametrize(
    ("choice", "winner"), [("required", CLOSE), ("any", CLOSE), ("refund", refund(5))]
)
def test_a_choice_is_enforced_where_a_model_ignores_it(choice, winner):
    replies = (*says(1, 1, 1), calls(CLOSE), calls(CLOSE), calls(refund(5)))
    assert made(vote(*replies, given=ASKED | {"tool_choice": choice})) == [winner]


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        (None, None),
        ("required", "required"),
        ("close", {"type": "function", "function": {"name": "close"}}),
    ],
)
def test_a_service_is_offered_native_tools(server, hosted, choice, sent):
    call = {"id": "1", "type": "function", "function": {"name": "close", "arguments": "{}"}}
    server.reply = lambda body: {"content": None, "tool_calls": [call]}
    assert made(moot.build("cot", **hosted).invoke(ASKED | {"tool_choice": choice})) == [CLOSE]
    assert (server.requests[0]["tools"], server.requests[0].get("tool_choice")) == (ACTIONS, sent)


def test_with_none_no_tool_is_offered(server, hosted):
    moot.build("cot", **hosted).invoke(ASKED | {"tool_choice": "none"})
    assert "tool" not in json.dumps(server.requests[0])


def test_other_actions_are_another_call(server, hosted, tmp_path):
    graph = moot.build("cot", **hosted, cache=tmp_path)
    for actions in (ACTIONS, ACTIONS[:1], ACTIONS):
        graph.invoke(ASKED | {"actions": actions})
    assert len(server.requests) == 2


def test_a_later_round_reads_the_proposals_and_why_its_own_failed():
    first = [calls(refund(5)), calls(refund("x"))]
    model = ScriptedModel(lambda call: first[call.agent - 1] if call.round == 1 else calls(CLOSE))
    output = moot.build("debate", model=model, agents=2).invoke(ASKED)
    prompt = next(call.prompt for call in model.calls if (call.round, call.agent) == (2, 2))
    assert 'not yet run: refund({"euros": 5, "order": "A1"})' in prompt and "rejected" in prompt
    assert made(output) == [CLOSE]


def test_results_follow_the_question():
    model = ScriptedModel()
    messages = [*ASKED["messages"], calls(refund(5)), ToolMessage("Paid.", tool_call_id="1")]
    moot.build("cot", model=model).invoke(ASKED | {"messages": messages})
    assert model.calls[0].prompt.startswith(
        "Question: Refund order A1.\n\nSince this was asked, you have called tools, and their "
        'results are in:\nrefund({"euros": 5, "order": "A1"}) returned: Paid.\n\nThese calls are '
    )


def test_lead_escalate_and_check():
    agreed = vote(*[calls(CLOSE)] * 5, lead=2)
    assert (made(agreed), agreed["usage"]["calls"], agreed["stop_reason"]) == ([CLOSE], 2, "lead")

    dear = ScriptedModel(calls(refund(5)), name="dear")
    split = vote(calls(CLOSE), calls(refund(5)), *says(1), escalate=dear)
    assert (made(split), split["stop_reason"], split["agreement"]) == (
        [refund(5)],
        "escalated",
        0.5,
    )

    def modest(turn):
        return "Too much." if turn.proposed[0]["args"]["euros"] > 10 else None

    checked = vote(calls(refund(50)), calls(refund(50)), calls(refund(5)), check=modest)
    assert made(checked) == [refund(5)]


def test_a_judge_picks_a_call_by_number():
    def judge(call):
        return "The answer is 1." if "refund(" in call.prompt.split("Reply 2")[0] else "It is 2."

    output = vote(calls(CLOSE), calls(refund(5)), vote="judge", judge=ScriptedModel(judge))
    assert made(output) == [refund(5)]


def test_an_agents_own_tools_still_run():
    def look_up(order: str) -> str:
        """An order's price."""
        return "5"

    def script(call):
        return calls(refund(5) if call.prompt == "5" else ("look_up", {"order": "A1"}))

    graph = moot.build("cot", model=ScriptedModel(script), tools=[look_up])
    assert made(graph.invoke(ASKED)) == [refund(5)]


def test_a_thread_does_not_inherit_a_requests_actions_or_schema():
    model = ScriptedModel(lambda call: calls(CLOSE) if call.tools else "The answer is 4.")
    graph = moot.build("cot", model=model, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke(ASKED | {"output_schema": {"type": "object"}, "tool_choice": "any"}, thread)
    output = graph.invoke({"question": "2 + 2?"}, thread)
    assert (output["tool_calls"], output["answer"], output["usage"]["calls"]) == ([], "4", 1)


@pytest.mark.parametrize("answer_type", ["auto", "open"])
def test_a_request_has_its_own_schema(answer_type):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model = ScriptedModel(lambda call: '{"n": 4}' if call.template == "structure" else "It is 4.")
    graph = moot.build("cot", model=model, answer_type=answer_type)
    output = graph.invoke({"question": "?", "output_schema": schema})
    assert (output["structured"], output["notes"]) == ({"n": 4}, [])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"actions": ["refund"]}, "convert_to_openai_tool"),
        ({"actions": ACTIONS * 2}, "Two of"),
        ({"actions": [tool("a", x={"type": "wrong"})]}, "not a valid JSON Schema"),
        ({"actions": ACTIONS, "tool_choice": "refnd"}, "Did you mean 'refund'"),
        ({"tool_choice": "required"}, "no `actions`"),
        ({"output_schema": {"type": "array"}}, "of an object"),
        ({"output_schema": {"type": "object", "title": "x" * 200_000}}, "Shorten"),
    ],
)
def test_bad_input_is_refused_before_any_call(given, said):
    model = ScriptedModel()
    with pytest.raises(InputError, match=said):
        moot.build("cot", model=model).invoke({"question": "?", **given})
    assert not model.calls


def test_a_schema_is_never_fetched(server):
    schema = {"type": "object", "properties": {"a": {"$ref": f"{server.url}/models"}}}
    with pytest.raises(InputError, match="to an address"):
        vote("{}", given={"question": "?", "output_schema": schema})


def test_the_tool_is_chosen_before_its_arguments_and_a_tie_is_noted():
    output = vote(*says(1, 1), *(calls(refund(euros)) for euros in (5, 6, 7)))
    assert made(output) == [refund(5)] and "was a tie" in output["notes"][0]
    assert "was a tie" in vote(calls(CLOSE), *says(1))["notes"][0]
    output = vote(*[calls(CLOSE)] * 2, *(calls(refund(euros)) for euros in (5, 6, 6)))
    assert (made(output), output["notes"]) == ([refund(6)], [])
