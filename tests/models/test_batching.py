"""The embedded model's batches, on small random models of several families."""

import pytest
import torch

from moot.models.embedded import attention, batcher
from tests.support.batches import alone, job, serving
from tests.support.models import small_model

SHARED = "A farmer has twelve hens, and each hen lays three eggs in a week. "
FAMILIES = {
    "llama": {},
    "qwen3": {"head_dim": 8},
    "gpt2": {},
    "mistral": {"sliding_window": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def tokens_fed(served):
    shapes = []
    served.model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: shapes.append(inputs[0].shape)
    )
    return shapes


@pytest.mark.parametrize("family", FAMILIES)
def test_a_mixed_batch_gives_what_generate_gives_for_each_alone(family, tmp_path):
    plain = small_model(tmp_path, family, **FAMILIES[family])
    served, waiting = serving(tmp_path)
    late = job(SHARED + "And in two weeks?")
    arrivals = [late]
    first = job(SHARED, 140, on_text=lambda _: arrivals and waiting.put(arrivals.pop()))
    others = [job(SHARED + "How many eggs?"), job(SHARED, 3), job("Hello")]
    for other in others:
        waiting.put(other)
    served.run(first)
    for each in (first, late, *others):
        assert each.future.result(0).text == alone(plain, each)


def test_bfloat16s_own_attention_agrees_with_sdpa():
    torch.manual_seed(0)
    query, (keys, values) = torch.randn(1, 6, 1, 8), torch.randn(2, 1, 2, 32, 8)
    held = keys[:, :, :20], values[:, :, :20]
    expected = torch.nn.functional.scaled_dot_product_attention(query, *held, enable_gqa=True)
    found = attention._one_token(query.bfloat16(), keys.bfloat16(), values.bfloat16(), 20, None)
    torch.testing.assert_close(found.float(), expected.transpose(1, 2), atol=0.02, rtol=0)


def test_a_job_joins_a_running_batch_and_leaves_before_it_ends(tmp_path):
    small_model(tmp_path)
    served, waiting = serving(tmp_path)
    late, late_was_done = job("Hello", 2), []

    def watch(_):
        if not late_was_done:
            waiting.put(late)
        late_was_done.append(late.future.done())

    shapes = tokens_fed(served)
    served.run(job(SHARED, 5, on_text=watch))
    assert late_was_done == [False, False, False, True, True]
    assert [rows for rows, tokens in shapes if tokens == 1] == [1, 2, 2, 1, 1]


def test_a_shared_prefix_is_read_once(tmp_path):
    small_model(tmp_path)
    served, waiting = serving(tmp_path)
    first, shapes = job(SHARED * 5 + "One", 1), tokens_fed(served)
    waiting.put(job(SHARED * 5 + "One", 1))
    waiting.put(job(SHARED * 5 + "Two", 1))
    served.run(first)
    prompt = first.future.result(0).input_tokens
    # The twin feeds only its last token. The third feeds "Two", two markers and "assistant\n".
    assert sum(shape.numel() for shape in shapes) == prompt + 1 + 15


def test_jobs_past_a_full_batch_wait_their_turn(tmp_path, monkeypatch):
    small_model(tmp_path)
    served, waiting = serving(tmp_path)
    monkeypatch.setattr(batcher, "BATCH_TOKENS", 40)
    jobs, shapes = [job("Hello") for _ in range(5)], tokens_fed(served)
    for each in jobs[1:]:
        waiting.put(each)
    served.run(jobs[0])
    assert len({each.future.result(0).text for each in jobs}) == 1
    assert max(rows for rows, _ in shapes) == 2
