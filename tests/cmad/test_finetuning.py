"""Fine-tuning: its machinery on a small random model, and real training of the 135M one."""

import shutil

import pytest
from transformers import AutoConfig

import moot
from moot.models import resolve
from moot.settings import Settings, TrainingSettings
from moot.testing import ScriptedModel
from moot.trainers.finetuning import Example, fine_tune
from tests.support import TINY, sums

LESSON = "Sing to the moon."


@pytest.fixture(scope="module")
def short_prompts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")
    (folder / "strategies.jinja").write_text("List {{ count }} ways to answer: {{ question }}")
    return folder


def teach(out, prompts, **settings):
    """The agents all agree, and the aligner turns every strategy into the lesson."""
    models = {"model": ScriptedModel(), "generator": TINY, "aligner": ScriptedModel(LESSON)}
    defaults = {"agents": 1, "pool_tau": 0, "max_tokens": 12, "validation": 2, "batch_size": 1}
    settings = models | defaults | {"credit": "consensus"} | settings
    return moot.train_cmad(sums(8), out=out, prompts=prompts, **settings)


def written(prompts, generator, **settings):
    settings = {
        "model": ScriptedModel(),
        "agents": 1,
        "temperature": 0,
        "max_tokens": 12,
        **settings,
    }
    return moot.ask(
        "What is 50 plus 2?", prompts=prompts, generator=generator, **settings
    ).strategies


def examples(*numbers):
    return [Example([{"role": "user", "content": f"Plan for {n}."}], LESSON) for n in numbers]


def fit(name, folder, lessons, **settings):
    model, held_out = resolve(name, Settings()), settings.pop("held_out", ())
    return fine_tune(
        model, lessons, folder, TrainingSettings(out=folder, **settings), held_out=held_out
    )


def test_held_out_loss_falls_and_long_examples_are_counted(small, tmp_path):
    lessons = examples(1, 2, 3, 4, "very " * 99)
    settings = {"learning_rate": 1e-2, "batch_size": 1, "epochs": 3, "max_length": 80}
    found = fit(small, tmp_path, lessons, held_out=examples(7, 8), **settings)
    assert (found.examples, found.too_long, len(found.losses)) == (4, 1, 12)
    assert found.held_out_loss[1] < 0.7 * found.held_out_loss[0]


def test_a_local_generator_is_fine_tuned_to_write_what_helped(small, embedder, tmp_path):
    def script(call):
        number = int(call.prompt.partition("What is ")[2].split()[0])
        is_lucky = "approach" in call.prompt and number % 2
        return f"The answer is {number + 2 if is_lucky or LESSON in call.prompt else 0}."

    (tmp_path / "strategies.jinja").write_text("{{ count }} for {{ question }}")
    team = {"model": ScriptedModel(script), "prompts": tmp_path, "rounds": 1, "max_tokens": 12}
    parts = {"generator": small, "aligner": ScriptedModel(LESSON), "embedder": embedder}
    fitting = {"learning_rate": 1e-2, "batch_size": 1, "epochs": 3, "validation": 3}
    (tmp_path / "solved.jinja").write_text("Look around.")
    training = moot.train_cmad(sums(15), out=tmp_path / "run", **team, **parts, **fitting)
    assert list(training.validation.teams)[2:] == ["generator 1", "library 1"]
    assert training.kept == "library 1"  # It is as good, and needs no call.

    adapter, trusted = tmp_path / "run/iteration-1/generator", {"base": {"model": small}}
    result = moot.ask(
        "What is 50 plus 2?", generator=adapter, models=trusted, temperature=0, **team
    )
    assert (result.strategies, result.usage.calls) == ([LESSON] * 3, 4)


@pytest.mark.slow
def test_a_moved_adapter_changes_the_output_embedded_and_loads_on_vllm(
    tmp_path, short_prompts, server
):
    teach(tmp_path / "run", short_prompts, learning_rate=2e-3)
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    assert written(short_prompts, moved) == [LESSON] != written(short_prompts, TINY)
    assert not [path for path in moved.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]

    on_vllm = {"model": TINY.replace("local:", "vllm:"), "base_url": server.url}
    for _ in range(2):
        server.adapters.clear()  # As after a restart.
        written(short_prompts, moved, **on_vllm)
        assert list(server.adapters.values()) == [str(moved / "iteration-1/generator")]
    assert [body["model"] in server.adapters for body in server.answered[-3:]] == [
        True,
        False,
        False,
    ]


@pytest.mark.learning
def test_full_fine_tuning_over_two_iterations(tmp_path, short_prompts):
    training = teach(tmp_path, short_prompts, learner="full", learning_rate=2e-4, iterations=2)
    assert [iteration.fit.examples for iteration in training.iterations[1:]] == [6, 12]
    assert written(short_prompts, tmp_path) == [LESSON]


@pytest.mark.learning
def test_fitting_in_4_bits(tmp_path):
    settings = {"load_in_4bit": True, "learning_rate": 1e-3, "batch_size": 1, "epochs": 1}
    found = fit(TINY, tmp_path, examples(1, 2, 3), held_out=examples(7), **settings)
    before, after = found.held_out_loss
    assert after < before and (tmp_path / "adapter_model.safetensors").exists()


@pytest.mark.parametrize("train", [moot.train_cmad, moot.train_mlc])
@pytest.mark.parametrize(("family", "reason"), [("mamba", "incompatible"), ("laguna", "no place")])
def test_an_adapter_that_could_not_be_served_is_refused_before_any_call(
    server, tmp_path, train, family, reason
):
    AutoConfig.for_model(family, num_hidden_layers=2).save_pretrained(tmp_path)
    served = {"model": f"vllm:{tmp_path}", "base_url": server.url}
    with pytest.raises(moot.InputError, match=f"cannot be trained and served.*{reason}"):
        train(sums(4), out=tmp_path / "run", **served)
    assert not server.requests


def test_faults_in_fitting_name_the_fix(small, tmp_path):
    with pytest.raises(moot.TrainingError, match="Raise --max-length"):
        fit(small, tmp_path, examples(1), max_length=16)
    with pytest.raises(moot.TrainingError, match="not finite"):
        fit(small, tmp_path, examples(1, 2, 3), learning_rate=1e30, batch_size=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_two_processes_share_each_batch_and_learn_what_one_does(small, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    settings = {"learning_rate": 1e-3, "batch_size": 4, "epochs": 3, "held_out": examples(7, 8)}
    one, two = (
        fit(small, tmp_path / str(n), examples(1, 2, 3, 4), processes=n, **settings) for n in (1, 2)
    )
    assert two.losses == pytest.approx(one.losses, rel=0.05) and two.losses[-1] < two.losses[0]
    assert (tmp_path / "2" / "adapter_model.safetensors").exists()
