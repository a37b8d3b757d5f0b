"""Choosing the fastest linear layers that work on this CPU.

torch keeps their operators private, so each is tried before a model relies on it.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import torch
from torch.nn import Linear, Parameter

from moot.models.embedded.int8 import MIXED_FEATURES, USUAL_ROWS, Forward, with_avx2, with_vnni
from moot.models.embedded.loading import fastest_dtype

Packing = Callable[[Linear], Forward]

SAMPLED_LINE = 64
FLOAT16_STEP = 2**-24
"""The gap between float16's smallest numbers."""


def speed_up(model: Any, int8: bool) -> torch.dtype:
    """Give a model the fastest linear layers that work here, and say what they compute in."""
    linears = [module for module in model.modules() if type(module) is Linear]
    dtype: torch.dtype = model.dtype
    on_cpu = model.device.type == "cpu"
    if int8 and on_cpu and (packings := int8_packings(dtype)):
        _replace(linears, packings[0])
        return torch.int8
    if int8:
        warnings.warn(
            f'dtype = "int8" needs an x86 CPU with AVX2, and a torch with oneDNN or FBGEMM. '
            f"{model.name_or_path} runs in {str(dtype).removeprefix('torch.')} instead.",
            stacklevel=2,
        )
    if not on_cpu or not (packings := float_packings(linears, dtype)):
        return dtype
    room = psutil.virtual_memory().available / 2
    if affordable := [each for each in packings if _extra_bytes(each, linears) < room]:
        _replace(linears, affordable[0])
    else:
        needed = 2 * _extra_bytes(packings[0], linears)
        warnings.warn(
            f"{model.name_or_path} runs up to several times more slowly than it could: packing its "
            f"weights needs {needed / 1e9:.1f} GB of memory to be free once it has loaded.",
            stacklevel=2,
        )
    return dtype


def int8_packings(dtype: torch.dtype) -> list[Packing]:
    """Those that work here, the fastest first."""
    features = torch.cpu.get_capabilities()
    needs = {with_vnni: ("avx512_vnni", "avx_vnni"), with_avx2: ("avx2",)}
    native = [packing for packing, names in needs.items() if any(map(features.get, names))]
    # Only float32 shows an overflow: for bfloat16, oneDNN turns to exact code that is far slower.
    return [each for each in native if _works(each, torch.float32) and _works(each, dtype)]


def float_packings(linears: list[Linear], dtype: torch.dtype) -> list[Packing]:
    """Those that work here, the fastest first."""
    native_bfloat16 = dtype == fastest_dtype("cpu") == torch.bfloat16
    wanted: list[Packing] = []
    if not native_bfloat16 and all(map(_fits_float16, linears)):
        wanted.append(_packed_in_float16)
    if dtype in (torch.bfloat16, torch.float32):
        wanted.append(_packed)
    return [packing for packing in wanted if _works(packing, dtype)]


def _extra_bytes(packing: Packing, linears: list[Linear]) -> int:
    weights = [linear.weight for linear in linears]
    if packing is _packed_in_float16:
        return sum(2 * weight.numel() for weight in weights)
    # In bfloat16 the originals are mapped from their file, so a copy adds nothing to their memory.
    return sum(weight.nbytes for weight in weights if weight.dtype != torch.bfloat16)


def _fits_float16(linear: Linear) -> bool:
    """Weights that were saved in 16 bits do, unless one is too large. A sample shows the rest."""
    least, greatest = linear.weight.detach().aminmax()
    if max(-least.item(), greatest.item()) > torch.finfo(torch.float16).max:
        return False
    lines = linear.weight[::SAMPLED_LINE].float()
    return torch.allclose(lines.half().float(), lines, rtol=0, atol=FLOAT16_STEP)


def _replace(linears: list[Linear], packing: Packing) -> None:
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:  # Packing takes one core.
        for linear, forward in zip(linears, threads.map(packing, linears), strict=True):
            linear.forward = forward  # type: ignore[method-assign, assignment]


@torch.inference_mode()
def _works(packing: Packing, dtype: torch.dtype) -> bool:
    """Whether the operators are there, and right.

    Held back from VNNI, oneDNN adds 8-bit products in 16 bits, which overflow on the largest
    numbers. Mixing turns each line of an identity matrix into just those.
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
    """The arithmetic is float32's, with half as much memory to read for each token.

    That also suits 16-bit dtypes where the CPU has no instructions for them.
    """
    bias = None if linear.bias is None else linear.bias.float()
    weight = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().float(), bias)
    multiply = torch.ops.quantized.linear_dynamic_fp16
    return lambda input: multiply(input.float(), weight).to(input.dtype)
