import pytest

import moot
from moot.testing import ScriptedModel


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agnets": 2}, "Did you mean 'agents'"),
        ({"agents": 0}, "agents should be greater than or equal to 1, not 0"),
        ({"temperature": float("nan")}, "temperature"),
        ({"method": "debat"}, "Did you mean 'debate'"),
        ({"method": "missing.py:build"}, "Cannot find missing.py"),
        ({"model": "opneai:x"}, "Did you mean 'openai'"),
        ({"model": "gpt-4o"}, "openai:gpt-4o"),
        ({"model": "openai:x"}, "Export OPENAI_API_KEY"),
        ({"model": "openai:x", "api_key_env": "NO_SUCH_KEY"}, "is not set"),
        ({"model": "openai:x", "base_url": "localhost:1"}, "must be an http"),
        ({"model": "openai:x", "base_url": "http://127.0.0.1:PORT/v1"}, "must be an http"),
        ({"model": "bedrock:x", "base_url": "http://127.0.0.1:1"}, r"\[models.NAME\] table"),
        ({"model": "groq:x"}, "langchain-groq"),
        ({"models": {"a": {"model": "vllm:x", "prise": 1}}}, "Did you mean 'price'"),
        ({"generator": "nowhere"}, "holds no trained generator"),
        ({"answer_type": "choice"}, "needs 2 to 26"),
        ({"review_below": 0.5}, "needs a checkpointer"),
    ],
)
def test_bad_settings_name_the_fix(settings, message):
    with pytest.raises(moot.InputError, match=message):
        moot.ask("?", **{"model": ScriptedModel(), **settings})


@pytest.mark.parametrize("question", ["", " \n", None, "x" * 200_001])
def test_an_empty_or_huge_question_costs_nothing(question):
    model = ScriptedModel()
    with pytest.raises(moot.InputError, match="The question"):
        moot.ask(question, model=model)
    assert not model.calls


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("moot.errors.find_spec", lambda _: None)
    with pytest.raises(moot.InputError, match=r'pip install ".\[aws\]"'):
        moot.build(model="bedrock:x")


def test_keywords_override_a_config_file_as_windows_saves_it(tmp_path):
    config = tmp_path / "moot.toml"
    config.write_bytes(
        b'\xef\xbb\xbfmethod = "debate"\r\nagents = 5\r\nmax-tokens = 9\r\nlimit = 3'
    )
    assert moot.ask("?", model=ScriptedModel(), config=config, rounds=1).usage.calls == 5
    assert moot.ask("?", model=ScriptedModel(), config=config, agents=2).usage.calls == 4
    config.write_text("roudns = 3")
    with pytest.raises(moot.InputError, match="Did you mean 'rounds'"):
        moot.ask("?", config=config)


def test_a_request_changes_settings_and_picks_among_bound_models():
    team = [ScriptedModel(f"The answer is {n}.", name=f"m{n}") for n in (1, 2)]
    graph = moot.build("debate", model=team, rounds=1)
    output = graph.invoke({"question": "?"}, context={"model": "m2", "agents": 5})
    assert (output["answer"], len(output["turns"])) == ("2", 5)


@pytest.mark.parametrize(
    "context", [{"model": "local:/etc"}, {"base_url": "http://127.0.0.1:1"}, {"prompts": "."}]
)
def test_a_request_cannot_choose_an_address_or_a_path(context):
    with pytest.raises(ValueError, match=next(iter(context))):
        moot.build(model=ScriptedModel()).invoke({"question": "?"}, context=context)


def test_a_prompt_can_be_overridden_and_the_question_is_never_a_template(tmp_path):
    (tmp_path / "solve.jinja").write_text("Frage: {{ question }}")
    model = ScriptedModel()
    moot.ask("{{ 7 * 7 }}", method="cot", model=model, prompts=tmp_path)
    assert model.calls[0].prompt == "Frage: {{ 7 * 7 }}"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "solve",
            "{{ qestion }}",
            "solve.jinja: Unknown variable 'qestion'. Did you mean 'question'",
        ),
        ("solver", "x", "Did you mean 'solve'"),
        ("solve", "\n{% if %}", "Line 2"),
    ],
)
def test_a_faulty_override_is_refused_at_build(tmp_path, name, text, message):
    (tmp_path / f"{name}.jinja").write_text(text)
    with pytest.raises(moot.InputError, match=message):
        moot.build(model=ScriptedModel(), prompts=tmp_path)
