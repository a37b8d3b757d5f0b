"""What Moot relies on in a real vLLM server. Set MOOT_TEST_VLLM_URL to its /v1 address."""

import os

import openai
import pytest

import moot

URL = os.environ.get("MOOT_TEST_VLLM_URL")
pytestmark = pytest.mark.skipif(not URL, reason="MOOT_TEST_VLLM_URL is not set")


@pytest.fixture(scope="module")
def served():
    return openai.OpenAI(base_url=URL, api_key="none").models.list().data[0]


@pytest.fixture
def vllm(served):
    return {"model": f"vllm:{served.id}", "base_url": URL, "max_tokens": 16}


def test_a_debate_is_counted_by_the_server(vllm):
    result = moot.ask("What is 2 + 3?", **vllm)
    assert result.usage.calls == 7 and not result.usage.estimated
    assert all(turn.text and not turn.error for turn in result.turns)


def test_the_cap_is_kept_and_marked(vllm):
    result = moot.ask("Count to fifty.", method="cot", **{**vllm, "max_tokens": 3})
    assert result.turns[0].cut_off and result.usage.output_tokens == 3


def test_seeds_make_identical_prompts_differ(vllm):
    result = moot.ask("Invent a word.", method="self-consistency", temperature=1.2, **vllm)
    assert len({turn.text for turn in result.turns}) > 1


def test_streamed_tokens_make_up_the_turn(vllm):
    graph = moot.build("cot", stream_tokens=True, **vllm)
    events = list(graph.stream({"question": "What is 2 + 3?"}, stream_mode="custom"))
    tokens = [event["text"] for event in events if event["event"] == "token"]
    turn = next(event for event in events if event["event"] == "turn")
    assert len(tokens) > 1 and "".join(tokens).strip() == turn["text"]


def test_a_long_conversation_is_shortened_to_fit(vllm, served):
    messages = [("user", "1" * (served.max_model_len + 99)), ("ai", "Yes."), ("user", "2 + 3?")]
    assert moot.build("cot", **vllm).invoke({"messages": messages})["turns"][0]["shortened"]


def test_an_unknown_model_stops_at_once(vllm):
    with pytest.raises(moot.ModelSetupError, match="model's name"):
        moot.ask("?", **{**vllm, "model": "vllm:no-such-model"})


def test_an_adapter_loads_without_a_restart_and_changes_the_reply(vllm, served, tmp_path):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("meta"):
        skeleton = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(served.id))
    model = get_peft_model(skeleton, LoraConfig(r=8, target_modules=["v_proj"]))
    torch.manual_seed(0)
    noise = {name: torch.randn(p.shape) for name, p in model.named_parameters() if "lora_" in name}
    model.save_pretrained(tmp_path, state_dict=noise)

    def adapted(resources):
        resources.agents = [resources.bind(resources.agents[0].with_adapter(tmp_path, "noisy"))]
        return moot.DebateGraph(resources).add_rounds()

    greedy = {"agents": 1, "rounds": 1, "temperature": 0, **vllm}
    plain, noisy = (moot.ask("Hello?", method=way, **greedy) for way in ("debate", adapted))
    assert noisy.turns[0].model == "noisy" and noisy.turns[0].text != plain.turns[0].text
