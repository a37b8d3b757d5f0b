"""The CPU's faster linear layers, against torch's plain one."""

import sys

import psutil
import pytest
import torch

from moot.models.embedded import linears
from moot.models.embedded import linears as int8
from moot.models.embedded.jobs import Adapter
from tests.models.test_architectures import adapted
from tests.support.batches import INT8_PACKINGS, alone, answer, job, needs_int8, serving
from tests.support.models import small_model

each_packing = pytest.mark.parametrize("packing", INT8_PACKINGS)


def error(found, expected):
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max())


def packed(linear, dtype):
    return linears.packed_layer(linear, linears.float_packings(dtype), dtype)


@each_packing
@torch.no_grad()
@pytest.mark.parametrize("features", [256, 24, 7])
@pytest.mark.parametrize("bias", [True, False])
def test_int8_is_close_for_tokens_of_any_size_and_alike_in_any_batch(features, bias, packing):
    torch.manual_seed(0)
    linear = torch.nn.Linear(features, 40, bias)
    tokens = torch.randn(2, 3, features) * torch.tensor([1e-3, 1, 1e3])[:, None]
    fast = packing(linear)
    assert error(fast(tokens), linear(tokens)) < 0.025
    torch.testing.assert_close(fast(tokens)[1, 1], fast(tokens[1:, 1:2])[0, 0])
    torch.testing.assert_close(fast(0 * tokens), linear(0 * tokens))


@each_packing
@torch.no_grad()
def test_one_huge_feature_does_not_drown_the_rest(packing, monkeypatch):
    torch.manual_seed(0)
    linear, tokens = torch.nn.Linear(256, 40, bias=False), torch.randn(8, 256)
    tokens[:, 5], linear.weight[:, 5] = 100, 0
    mixed = error(packing(linear)(tokens), linear(tokens))
    monkeypatch.setattr(int8, "MIXED_FEATURES", 1)
    assert mixed < error(packing(linear)(tokens), linear(tokens)) / 2


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs AVX2")
@torch.no_grad()
def test_the_largest_products_do_not_overflow_in_the_int8_that_is_chosen(monkeypatch):
    packing = linears.int8_packings(torch.float32)[0]
    monkeypatch.setattr(int8, "MIXED_FEATURES", 1)
    linear, tokens = torch.nn.Linear(256, 40, bias=False), torch.ones(2, 256)
    linear.weight[::2], linear.weight[1::2] = 1, -1
    assert error(packing(linear)(tokens), linear(tokens)) < 0.001


@needs_int8
def test_int8_serves_adapters_beside_the_base_model(tmp_path):
    plain = small_model(tmp_path / "base")
    tuned = adapted(plain)
    tuned.save_pretrained(tmp_path / "adapter")
    served, waiting = serving(tmp_path / "base", "int8")
    scores = []
    served.model.lm_head.register_forward_hook(lambda _, __, output: scores.append(output))
    jobs = [job("Hello", 1), job("Hello", 1, adapter=Adapter("a", tmp_path / "adapter"))]
    answer(served, waiting, jobs)
    prompt = served.tokenizer.apply_chat_template(
        jobs[0].messages, add_generation_prompt=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = torch.cat([model(**prompt).logits[:, -1:] for model in (plain, tuned)])
    assert served.precision == torch.int8
    assert error(scores[-1].float(), expected) < 0.15 < error(expected[0], expected[1])


def missing(*_):
    raise AttributeError


@pytest.mark.parametrize(
    "fault", [missing, lambda tokens, *_: tokens.float()], ids=["gone", "wrong"]
)
def test_int8_gives_way_with_a_warning_where_it_cannot_run(fault, small, monkeypatch):
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", fault, raising=False)
    fbgemm = "linear_with_input_q_dq_qweight_dq_output_fp32"
    monkeypatch.setattr(torch.ops.quantized, fbgemm, fault, raising=False)
    with pytest.warns(UserWarning, match="needs an x86 CPU.* runs in b?float.. instead"):
        served, waiting = serving(small.removeprefix("local:"), "int8")
    assert served.precision == linears.fastest_dtype(served.model.device.type)
    assert len(answer(served, waiting, [job("Hello")])) == 1


@pytest.mark.parametrize(
    "operators",
    [
        ("_reorder_linear_weight", "linear_prepack_fp16"),
        ("_linear_pointwise", "linear_dynamic_fp16"),
    ],
)
def test_the_plain_path_needs_no_private_operator(operators, tmp_path, monkeypatch):
    plain, asked = small_model(tmp_path), job("Hello")
    plain.bfloat16().save_pretrained(tmp_path)
    for library, operator in zip((torch.ops.mkldnn, torch.ops.quantized), operators, strict=True):
        monkeypatch.setattr(library, operator, missing, raising=False)
    assert answer(*serving(tmp_path), [asked]) == [alone(plain.float(), asked)]


@torch.no_grad()
@pytest.mark.parametrize("saved_in", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("scale", [1, 1e7])
def test_float32_keeps_its_precision_whatever_the_weights_were_saved_in(saved_in, scale):
    torch.manual_seed(0)
    linear, tokens = torch.nn.Linear(256, 40).to(saved_in).float(), torch.randn(2, 3, 256)
    linear.weight *= scale
    assert error(packed(linear, torch.float32)(tokens), linear(tokens)) < 1e-5


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs AVX2")
@torch.no_grad()
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bits_without_instructions_round_only_the_result(dtype, monkeypatch):
    monkeypatch.setattr(linears, "fastest_dtype", lambda _: torch.float32)
    torch.manual_seed(0)
    linear, tokens = torch.nn.Linear(256, 40).to(dtype), torch.randn(2, 3, 256).to(dtype)
    packing = linears.float_packings(dtype)[0]
    found = packing(linear)(tokens)
    assert packing is linears._packed_in_float16
    torch.testing.assert_close(found, linear.double()(tokens.double()).to(dtype))


@torch.no_grad()
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("weight", [2.0**16, -(2.0**20)])
def test_one_weight_too_large_for_float16_is_not_clamped(dtype, weight, monkeypatch):
    monkeypatch.setattr(linears, "fastest_dtype", lambda _: torch.float32)
    linear = torch.nn.Linear(64, 8, bias=False).bfloat16().to(dtype)
    linear.weight[3, 0] = weight
    layer = packed(linear, dtype) or linear  # Some CPUs have no other packing for bfloat16.
    assert layer(torch.eye(64, dtype=dtype))[0, 3] == weight


@torch.no_grad()
def test_a_large_layer_is_packed_in_parts(monkeypatch):
    monkeypatch.setattr(linears, "MOST_PACKED_AT_ONCE", 256 * 16)
    linear, tokens = torch.nn.Linear(256, 40), torch.randn(2, 3, 256)
    assert error(packed(linear, torch.float32)(tokens), linear(tokens)) < 1e-5


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="a Linux CPU's")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_packed_weights_leave_memory_and_can_still_be_read(dtype, tmp_path):
    plain = small_model(tmp_path, hidden_size=256, intermediate_size=4096).bfloat16()
    plain.save_pretrained(tmp_path)
    served, _ = serving(tmp_path, dtype)
    file = tmp_path / "model.safetensors"
    resident = sum(one.rss for one in psutil.Process().memory_maps() if one.path == str(file))
    layer, original = (model.model.layers[0].mlp.up_proj for model in (served.model, plain))
    assert 0 < resident < file.stat().st_size / 2
    assert layer.weight.dtype == torch.bfloat16 and torch.equal(layer.weight, original.weight)
