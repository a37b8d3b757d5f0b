"""Choosing the fastest linear layers that work on this CPU.

torch keeps their operators private, so each is tried before a model relies on it.
"""

import ctypes
import math
import mmap
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import torch
from torch.nn import Embedding, Linear, Module, Parameter

from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import dtype_of, fastest_dtype

Forward = Callable[[torch.Tensor], torch.Tensor]
"""A closure, so that a copy of the model shares the packed weight."""
Packing = Callable[[Linear], Forward]

USUAL_ROWS = 16
"""The batch size that oneDNN lays weights out for. This layout is good for any size."""
LEVELS = 126
"""The largest int8 value used. It is one short of 127, since the scale is rounded too."""
ZERO = 128
"""The zero point of inputs, since oneDNN and FBGEMM are fast only on unsigned ones."""
MIXED_FEATURES = 64
CACHED_LINES = 128
"""Weight rows quantised at once. They fit the CPU's cache, which is five times as fast."""
SAMPLED_LINE = 64
FLOAT16_STEP = 2**-24
"""The gap between float16's smallest numbers."""
MOST_PACKED_AT_ONCE = 2**24
"""A layer with more weights is packed in parts, since packing makes copies in float32."""


def speed_up(model: Any, weights: Weights) -> torch.dtype:
    """Give a model the fastest linear layers that work here, and return their dtype.

    On a CPU the weights are still mapped from their files. Each layer's are evicted as soon as
    they are packed, so the model is never in memory twice.
    """
    dtype, int8 = dtype_of(weights), weights.dtype == "int8"
    on_cpu = model.device.type == "cpu"
    in_int8 = int8_packings(dtype) if int8 and on_cpu else []
    if int8 and not in_int8:
        warnings.warn(
            f'dtype = "int8" needs an x86 CPU with AVX2, and a torch with oneDNN or FBGEMM. '
            f"{model.name_or_path} runs in {str(dtype).removeprefix('torch.')} instead.",
            stacklevel=2,
        )
    if on_cpu:
        packed = _pack(model, in_int8 or float_packings(dtype), dtype)
        if model.dtype != dtype:
            _convert(model, dtype, packed)
    return torch.int8 if in_int8 else dtype


def int8_packings(dtype: torch.dtype) -> list[Packing]:
    """Return the int8 packings that work on this CPU, the fastest first."""
    features = torch.cpu.get_capabilities()
    needs = {_with_vnni: ("avx512_vnni", "avx_vnni"), _with_avx2: ("avx2",)}
    native = [packing for packing, names in needs.items() if any(map(features.get, names))]
    # Only float32 shows an overflow: for bfloat16, oneDNN turns to exact code that is far slower.
    return [each for each in native if _works(each, torch.float32) and _works(each, dtype)]


def float_packings(dtype: torch.dtype) -> list[Packing]:
    """Return the floating-point packings that work on this CPU, the fastest first."""
    wanted: list[Packing] = []
    if not dtype == fastest_dtype("cpu") == torch.bfloat16:
        wanted.append(_packed_in_float16)
    if dtype in (torch.bfloat16, torch.float32):
        wanted.append(_packed)
    return [packing for packing in wanted if _works(packing, dtype)]


def packed_layer(linear: Linear, packings: Sequence[Packing], dtype: torch.dtype) -> Forward | None:
    """The layer in the first of the packings that can hold its weights, if any can."""
    usable = (one for one in packings if one is not _packed_in_float16 or _fits_float16(linear))
    if (packing := next(usable, None)) is None:
        return None
    lines = max(1, MOST_PACKED_AT_ONCE // linear.in_features)
    parts = [
        packing(_lines_of(linear, slice(start, start + lines), dtype))
        for start in range(0, linear.out_features, lines)
    ]
    if len(parts) == 1:
        return parts[0]
    return lambda input: torch.cat([part(input) for part in parts], dim=-1)


@torch.inference_mode()
def _with_vnni(linear: Linear) -> Forward:
    rounded, scales = _rounded_weight(linear, LEVELS)
    weight = torch.ops.onednn.qlinear_prepack(rounded, [USUAL_ROWS, linear.in_features])
    no_offsets = torch.zeros(linear.out_features, dtype=torch.long)
    dtype = linear.weight.dtype

    def product(levels: torch.Tensor) -> torch.Tensor:
        unsigned = levels.round_().to(torch.int8).view(torch.uint8).add_(ZERO)
        output: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            *(unsigned, 1.0, ZERO),
            *(weight, scales, no_offsets),
            *(None, 1.0, 0, dtype, "none", [], ""),
        )
        return output

    return _layer(linear, product)


@torch.inference_mode()
def _with_avx2(linear: Linear) -> Forward:
    """Pack a layer for FBGEMM with 7-bit weights, since AVX2 adds products in only 16 bits."""
    rounded, scales = _rounded_weight(linear, LEVELS // 2)
    no_offsets = torch.zeros(linear.out_features, dtype=torch.long)
    scaled = torch._make_per_channel_quantized_tensor(rounded, scales.double(), no_offsets, 0)
    weight = torch.ops.quantized.linear_prepack(scaled)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    dtype = linear.weight.dtype
    return _layer(linear, lambda levels: multiply(levels, 1.0, ZERO, weight).to(dtype))


def _layer(linear: Linear, product: Forward) -> Forward:
    rotation, bias = _rotation(linear), linear.bias

    def forward(input: torch.Tensor) -> torch.Tensor:
        levels, scales = _in_levels(input, rotation, LEVELS)
        output = product(levels).mul_(scales)
        return output if bias is None else output.add_(bias)

    return forward


def _rounded_weight(linear: Linear, most: int) -> tuple[torch.Tensor, torch.Tensor]:
    rotation = _rotation(linear)
    rounded, scales = [], []
    for lines in torch.split(linear.weight, CACHED_LINES):
        levels, scale = _in_levels(lines, rotation, most)
        rounded.append(levels.round_().to(torch.int8))
        scales.append(scale.flatten().float() / len(rotation))  # Mixing multiplies by its size.
    return torch.cat(rounded), torch.cat(scales)


def _in_levels(
    lines: torch.Tensor, rotation: torch.Tensor, most: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Rotate each row and scale its largest value to `most`. Return the rows and their scales."""
    mixed = (lines.reshape(-1, len(rotation)) @ rotation).view(lines.shape).float()
    largest = torch.maximum(mixed.amax(-1, keepdim=True), -mixed.amin(-1, keepdim=True))
    scales = (largest.clamp_(min=1e-20) / most).to(lines.dtype)
    return mixed.div_(scales.float()), scales


def _rotation(linear: Linear) -> torch.Tensor:
    return _hadamard(math.gcd(linear.in_features, MIXED_FEATURES)).to(linear.weight.dtype)


def _hadamard(size: int) -> torch.Tensor:
    """A matrix of ±1 whose lines are orthogonal."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2))


def _lines_of(linear: Linear, lines: slice, dtype: torch.dtype) -> Linear:
    weight = linear.weight.detach()[lines].to(dtype)
    part = Linear(linear.in_features, len(weight), bias=False, device="meta")
    part.weight = Parameter(weight, requires_grad=False)
    if linear.bias is not None:
        part.bias = Parameter(linear.bias.detach()[lines].to(dtype), requires_grad=False)
    return part


def _pack(model: Any, packings: Sequence[Packing], dtype: torch.dtype) -> list[Module]:
    """Replace the `forward` of each linear layer that can be packed, and give those layers."""
    linears = [module for module in model.modules() if type(module) is Linear]
    mapped = _mapped_addresses()

    def pack(linear: Linear) -> None:
        if forward := packed_layer(linear, packings, dtype):
            linear.forward = forward  # type: ignore[method-assign, assignment]
            _evict(linear.weight, mapped)

    with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as threads:  # Each takes one core.
        list(threads.map(pack, linears))
    return [linear for linear in linears if "forward" in vars(linear)]


@torch.inference_mode()
def _runs(model: Any) -> bool:
    try:
        model(input_ids=torch.zeros((1, 2), dtype=torch.long), use_cache=False)
    except RuntimeError:
        return False
    return True


def _convert(model: Any, dtype: torch.dtype, packed: Sequence[Module]) -> None:
    """Make a model compute in `dtype`. Packed weights and embeddings stay as they were saved."""
    tables = [module for module in model.modules() if type(module) is Embedding]
    for table in tables:
        table.register_forward_hook(lambda _, __, rows: rows.to(dtype))
    left = {id(module.weight) for module in (*packed, *tables)}
    unpacked = [m.weight for m in model.modules() if isinstance(m, Linear) and m not in packed]
    left -= set(map(id, unpacked))  # An embedding may share one of these.
    for weight in model.parameters():
        if id(weight) not in left and weight.is_floating_point():
            weight.data = weight.data.to(dtype)
    if not _runs(model):  # Some architectures read a layer's weight without calling the layer.
        model.to(dtype)


def _mapped_addresses() -> list[range]:
    """Return the address ranges of mapped files that are unmodified. Linux only."""
    if sys.platform != "linux":
        return []
    return [
        range(*(int(end, 16) for end in mapping.addr.split("-")))
        for mapping in psutil.Process().memory_maps(grouped=False)
        if mapping.path.startswith("/") and not mapping.anonymous and not mapping.swap
    ]


def _evict(weight: torch.Tensor, mapped: Sequence[range]) -> None:
    """Drop a mapped weight's pages from this process. If it is read, they come from its file."""
    start, end = weight.data_ptr(), weight.data_ptr() + weight.nbytes
    if any(start in addresses and end - 1 in addresses for addresses in mapped):
        start -= start % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
        )


def _fits_float16(linear: Linear) -> bool:
    """Whether a layer's weights fit float16: all in range, and a sample with no precision lost."""
    least, greatest = linear.weight.detach().aminmax()
    if max(-least.item(), greatest.item()) > torch.finfo(torch.float16).max:
        return False
    lines = linear.weight[::SAMPLED_LINE].float()
    return torch.allclose(lines.half().float(), lines, rtol=0, atol=FLOAT16_STEP)


@torch.inference_mode()
def _works(packing: Packing, dtype: torch.dtype) -> bool:
    """Whether a packing's operators exist and give right results.

    Without VNNI, oneDNN adds 8-bit products in 16 bits, which overflow on the largest values.
    Rotating an identity matrix produces exactly those values.
    """
    identity = torch.eye(MIXED_FEATURES, dtype=dtype)
    linear = Linear(MIXED_FEATURES, MIXED_FEATURES, bias=False, device="meta")
    linear.weight = Parameter(identity, requires_grad=False)
    try:
        with warnings.catch_warnings():  # torch says this once a process, and users cannot help it.
            warnings.filterwarnings("ignore", ".*quantized tensor creation functions.*deprecated")
            return torch.allclose(packing(linear)(identity), identity, atol=0.02)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _packed(linear: Linear) -> Forward:
    weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), USUAL_ROWS)
    bias = linear.bias
    return lambda input: torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


def _packed_in_float16(linear: Linear) -> Forward:
    """Pack a layer with float16 weights and float32 arithmetic, which halves the memory read.

    That also suits 16-bit dtypes where the CPU has no instructions for them.
    """
    bias = None if linear.bias is None else linear.bias.float()
    weight = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().float(), bias)
    multiply = torch.ops.quantized.linear_dynamic_fp16
    return lambda input: multiply(input.float(), weight).to(input.dtype)
