"""What a GPU would do to the embedded model, brought about on a CPU."""

import pytest
import torch
from peft import get_peft_model

from moot.errors import CallError
from moot.models.embedded.attention import PagePool, Pass, RowCache, _attend
from moot.models.embedded.batcher import Adapters
from moot.models.embedded.jobs import Adapter
from moot.trainers.lora import lora_config
from tests.support.batches import answer, job, serving
from tests.support.models import small_model

FULL = torch.OutOfMemoryError("CUDA out of memory.")
TEXTS = ["Hello", "Hello there", "What is 2 + 2?", "Why?", "Name a colour."]


def running_out(served, when):
    """Raises in the last layer, when the first has already written its keys."""
    batches = []

    def hook(_, inputs):
        batches.append(inputs[0].shape[:2])
        if when(*batches[-1]):
            raise FULL

    served.model.model.layers[-1].mlp.register_forward_pre_hook(hook)
    return batches


@pytest.mark.parametrize("family", [{}, {"family": "mistral", "sliding_window": 8}])
def test_a_batch_that_runs_out_of_memory_shrinks_and_loses_no_token(tmp_path, caplog, family):
    small_model(tmp_path, **family)
    served, waiting = serving(tmp_path)
    assert served.batching.paged == (not family)
    expected = answer(served, waiting, [job(text, 8, 0.8) for text in TEXTS])
    steps = iter(range(1000))
    batches = running_out(served, lambda rows, _: rows > 2 and next(steps) >= 3)
    streamed = [[] for _ in TEXTS]
    jobs = [job(text, 8, 0.8, on_text=to.append) for text, to in zip(TEXTS, streamed, strict=True)]
    assert answer(served, waiting, jobs) == expected == list(map("".join, streamed))
    assert "ran out of memory" in caplog.text
    batches.clear()
    assert answer(served, waiting, [job(text, 8, 0.8) for text in TEXTS]) == expected
    assert max(rows for rows, _ in batches) == 2


def test_a_call_too_large_for_the_device_fails_alone(tmp_path):
    small_model(tmp_path)
    served, waiting = serving(tmp_path)
    running_out(served, lambda _, tokens: tokens > 100)
    first, large, last = job("Hello"), job("x" * 200), job("Hello")
    for each in (large, last):
        waiting.put(each)
    served.run(first)
    assert first.future.result(0) == last.future.result(0)
    with pytest.raises(CallError, match="ran out of memory, even for this call alone"):
        large.future.result(0)


def test_an_adapter_that_finds_no_room_is_loaded_again(tmp_path, monkeypatch):
    model = small_model(tmp_path)
    get_peft_model(model, lora_config(2, model)).save_pretrained(tmp_path / "adapter")
    served, waiting = serving(tmp_path)
    faults, load = [FULL], Adapters._model_with

    def load_at_last(self, adapter):
        if faults:
            raise faults.pop()
        return load(self, adapter)

    monkeypatch.setattr(Adapters, "_model_with", load_at_last)
    jobs = [job("Hello"), job("Hello", adapter=Adapter("new", tmp_path / "adapter"))]
    plain, adapted = answer(served, waiting, jobs)
    assert (adapted, faults) == (plain, [])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("bias", [10, 200], ids=["large", "past float16"])
def test_large_scores_attend_as_in_float32(dtype, bias):
    """A bias in the queries and keys, as Qwen2 has, makes all of a row's scores large."""
    query, key, value = torch.randn(3, 1, 2, 70, 16, generator=torch.Generator().manual_seed(0))
    query[..., :8], key[..., :8] = bias, bias
    query, key, value = (part.to(dtype) for part in (query, key, value))
    wanted = torch.nn.functional.scaled_dot_product_attention(
        query.double(), key.double(), value.double(), is_causal=True
    ).transpose(1, 2)
    pool, cache, layer = PagePool(), RowCache(), type("Layer", (), {"layer_idx": 0})
    for tokens in (slice(0, 69), slice(69, 70)):  # A prompt, and then one step.
        parts = [part[:, :, tokens] for part in (query, key, value)]
        found, _ = _attend(layer, *parts, None, Pass(pool, [cache], parts[0].shape[2], "cpu"))
        cache.length = tokens.stop
        assert found.dtype == dtype
        torch.testing.assert_close(found.double(), wanted[:, tokens], atol=0.03, rtol=0)
