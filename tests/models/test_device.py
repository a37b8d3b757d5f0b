"""All that uses a GPU, on the best device that there is. Nothing here is downloaded."""

import shutil

import pytest
import torch

import moot
from moot.models import resolve
from moot.models.embedded.jobs import Weights
from moot.models.embedded.loading import best_device, load
from moot.settings import Settings, TrainingSettings
from moot.testing import ScriptedModel
from moot.trainers.finetuning import Example, fine_tune
from tests.support import sums
from tests.support.batches import serving
from tests.support.models import small_model

pytestmark = pytest.mark.slow

LESSON = "Sing."
QUICK = {"learning_rate": 1e-2, "batch_size": 1}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_gpu_is_used_in_16_bits(small):
    model, _ = load(Weights(small.removeprefix("local:")))
    assert best_device() == model.device.type == "cuda" and model.dtype.itemsize == 2


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_attention_over_pages_passes_its_trial(small, dtype):
    served, _ = serving(small.removeprefix("local:"), dtype)
    assert served.batching.paged  # Replies are right without it too, so only this would show.


@pytest.mark.parametrize(
    "loading", [{}, {"dtype": "float16"}, {"dtype": "float32"}, {"load_in_4bit": True}], ids=str
)
def test_a_debate_repeats_with_its_seed(small, loading):
    def replies(seed):
        models = {"small": {"model": small, **loading}}
        settings = {"model": "small", "models": models, "max_tokens": 8, "seed": seed}
        # One call at a time, since in 16 bits rounding depends on the batch.
        turns = moot.ask("What is 2 plus 2?", method="debate", concurrency=1, **settings).turns
        assert len(turns) == 6 and not any(turn.error for turn in turns)
        return [turn.text for turn in turns]

    assert replies(1) == replies(1) != replies(2)


@pytest.mark.filterwarnings("error:.*autograd kernel was not registered")
@pytest.mark.parametrize("kind", ["lora", "4-bit", "full"])
def test_fitting_lowers_the_held_out_loss(small, tmp_path, kind):
    *lessons, unseen = (Example([{"role": "user", "content": f"{n}?"}], LESSON) for n in range(6))
    settings = TrainingSettings(out=tmp_path, load_in_4bit=kind == "4-bit", **QUICK)
    model = resolve(small, Settings())
    fit = fine_tune(model, lessons, tmp_path, settings, full=kind == "full", held_out=[unseen])
    before, after = fit.held_out_loss
    assert after < 0.7 * before


@pytest.mark.parametrize(("learner", "rate"), [("lora", 1e-2), ("full", 3e-3)])
def test_a_trained_generator_writes_what_it_was_taught(small, embedder, tmp_path, learner, rate):
    (tmp_path / "strategies.jinja").write_text("{{ count }} for {{ question }}")
    team = {"model": ScriptedModel(), "agents": 1, "prompts": tmp_path, "max_tokens": 12}
    parts = {"generator": small, "aligner": ScriptedModel(LESSON), "embedder": embedder}
    fitting = {"learner": learner, "learning_rate": rate, "batch_size": 1, "epochs": 6}
    settings = {"credit": "consensus", "pool_tau": 0, "validation": 0, "iterations": 2, **fitting}
    training = moot.train_cmad(sums(4), out=tmp_path / "run", **team, **parts, **settings)
    assert [iteration.fit.examples for iteration in training.iterations[1:]] == [4, 8]
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    trusted = {"base": {"model": small}}
    result = moot.ask("What is 50 plus 2?", generator=moved, models=trusted, temperature=0, **team)
    assert result.strategies == [LESSON]
    assert not [path for path in moved.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]


def by_length(problem, result):
    return len(result.turns[-1].text) / 100


@pytest.mark.parametrize("family", ["llama", "mixtral"])
def test_a_team_trains_and_debates_with_its_adapters(embedder, tmp_path, family):
    # Only whole replies are learned from, so this model ends its own within a few tokens.
    small_model(tmp_path / "terse", family, eos_token_id=list(range(2, 60)))
    model, team = f"local:{tmp_path / 'terse'}", tmp_path / "team"
    settings = {"iterations": 1, "validation": 0, "adapter_examples": 2, "updates": 10}
    settings["reward"] = by_length  # Random weights are never right, so golds would teach nothing.
    training = moot.train_mlc(sums(4), model=model, out=team, embedder=embedder, **settings)
    assert training.history[0].adapters
    trusted = {"embedder": {"model": f"local:{embedder}"}}
    result = moot.ask("What is 50 plus 2?", method="mlc", model=model, team=team, models=trusted)
    assert result.turns and all(turn.role and not turn.error for turn in result.turns)
