"""Fine-tuning a language model on prompts and completions. Importing this loads no torch."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from moot.errors import TrainingError, require
from moot.models import Model
from moot.models.embedded.chat import unload
from moot.settings import Tag, tagged
from moot.settings.commands import TrainingSettings
from moot.trainers.fit_records import Example, Fit, FitJob

__all__ = ["Example", "Fit", "FitJob", "check_adapters", "fine_tune"]

FIT = "fit.json"
"""Where a folder of weights keeps its `Fit`."""


def check_adapters(models: Iterable[Model]) -> None:
    """Refuse a model whose adapter could not be trained and served, before any call is paid for."""
    for source in {model.weights for model in models if model.weights}:
        require("train", "peft")
        from moot.trainers.lora import check_adapter

        check_adapter(source)


def fine_tune(
    base: Model,
    examples: Sequence[Example],
    folder: Path,
    settings: TrainingSettings,
    *,
    full: bool = False,
    held_out: Sequence[Example] = (),
) -> Fit:
    """Train a fresh copy of a model, and save its adapter (or all its weights) in `folder`.

    This blocks. Embedded models are unloaded first, to make room.
    """
    require("train", "trl", "peft", "datasets")
    values = settings.model_dump(include={*tagged(Tag.FIT), "processes", "seed", "progress"})
    job = FitJob(
        source=base.weights or base.name,
        chat_template=base.settings.chat_template,
        examples=list(examples),
        held_out=list(held_out),
        full=full,
        settings=TrainingSettings(out=folder, **values),
    )
    from moot.models.embedded.loading import release

    unload()
    release()
    if settings.processes > 1:
        return _launch(job)
    from moot.trainers.sft import run

    return run(job)


def _launch(job: FitJob) -> Fit:
    """Fit in several processes, by torchrun, since `accelerate launch` needs MPI on a CPU."""
    with TemporaryDirectory() as scratch:
        request, result, fault = (Path(scratch, name) for name in ("job", "fit", "fault"))
        request.write_text(job.model_dump_json(exclude_unset=True), encoding="utf-8")
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
        torchrun.append(f"--nproc-per-node={job.settings.processes}")
        done = subprocess.run(
            [*torchrun, "-m", "moot.trainers.sft", scratch], stderr=subprocess.PIPE, text=True
        )
        if fault.exists():
            raise TrainingError(fault.read_text(encoding="utf-8"))
        if done.returncode:
            raise TrainingError(f"A fine-tuning process failed:\n{done.stderr[-4000:]}")
        return Fit.model_validate_json(result.read_bytes())
