"""The linear layers' GFLOPS in each packing that works on this CPU, by the rows in a batch.

python benchmarks/linears.py [--dtype float32] [--rows 3 16 48 200]

The layers have the shape of a 2B model's widest, and together outgrow any CPU's cache, as a
model's do. Each figure is the median of five passes, and those of int8 include rounding the inputs.
"""

import argparse
from collections.abc import Sequence
from statistics import median
from timeit import repeat

import torch
from torch.nn import Linear

from moot.models.embedded.linears import Forward, float_packings, int8_packings

INPUTS, OUTPUTS, LAYERS = 2048, 8192, 24


def gflops(layers: Sequence[Forward], tokens: torch.Tensor) -> float:
    seconds = median(repeat(lambda: [layer(tokens) for layer in layers], number=1, repeat=5))
    return 2 * len(tokens) * INPUTS * OUTPUTS * LAYERS / seconds / 1e9


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--rows", type=int, nargs="+", default=[3, 16, 48, 200])
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    # Models are saved in 16 bits, which one packing relies on.
    linears = [Linear(INPUTS, OUTPUTS, bias=False).bfloat16().to(dtype) for _ in range(LAYERS)]
    batches = [torch.randn(rows, INPUTS, dtype=dtype) for rows in options.rows]

    def show(name: str, layers: Sequence[Forward]) -> None:
        figures = (f"{gflops(layers, tokens):.0f} for {len(tokens)}" for tokens in batches)
        print(f"{name}: {', '.join(figures)}", flush=True)

    show("plain", linears)
    for packing in [*float_packings(dtype), *int8_packings(dtype)]:
        show(packing.__name__.strip("_"), [packing(linear) for linear in linears])


if __name__ == "__main__":
    main()
