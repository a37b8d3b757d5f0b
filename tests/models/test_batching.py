"""The embedded model's batches, on small random models of several families."""

from math import nan

import pytest

from moot.models.embedded import batcher
from moot.models.embedded import batching as decoding
from moot.models.embedded.attention import PAGE, PagePool, RowCache
from tests.support.batches import alone, answer, job, serving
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


@pytest.mark.parametrize("shared", [PAGE - 1, PAGE, PAGE + 1, 2 * PAGE])
def test_rows_part_at_any_place_in_a_page(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK", 50)
    plain = small_model(tmp_path)
    served, waiting = serving(tmp_path)
    opening = (SHARED * 3)[: shared - len("<user\n")]
    jobs = [job(opening + rest, 4) for rest in ("?", "! And then some more hens.", "." * PAGE)]
    assert answer(served, waiting, jobs) == [alone(plain, each) for each in jobs]


def test_a_page_is_used_again_once_no_row_has_it():
    pool, first, last = PagePool(), RowCache(), RowCache()
    pool.make_room(first, 3 * PAGE)
    second = pool.prefix(first, PAGE + 1)
    assert [page.number for page in second.pages] == [0, 3]
    del first
    pool.make_room(last, 3 * PAGE)
    assert [page.number for page in last.pages] == [1, 2, 4]


def test_what_a_page_held_before_is_never_read(tmp_path, monkeypatch):
    plain = small_model(tmp_path)
    served, waiting = serving(tmp_path)
    monkeypatch.setattr("torch.Tensor.new_empty", lambda like, *shape: like.new_full(shape, nan))
    jobs = [job(SHARED * 2), job(SHARED), job("Hello")]
    assert answer(served, waiting, jobs) == [alone(plain, each) for each in jobs]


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
    monkeypatch.setattr(batcher, "BATCH_TOKENS", 2 * PAGE)
    jobs, shapes = [job("Hello") for _ in range(5)], tokens_fed(served)
    for each in jobs[1:]:
        waiting.put(each)
    served.run(jobs[0])
    assert len({each.future.result(0).text for each in jobs}) == 1
    assert max(rows for rows, _ in shapes) == 2
