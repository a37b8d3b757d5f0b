import json
import re
import subprocess
import sys
import tomllib

import pytest

from moot.settings import Settings, Tag, tagged
from tests.support import MOOT, ROOT, free_port, sums


@pytest.fixture
def flags(server):
    return ["--model", "openai:test", "--base-url", server.url]


def test_ask_shows_the_debate_and_writes_nothing(cli, flags, tmp_path):
    outcome = cli("ask", "2 + 2?", *flags, "--method", "cmad")
    assert outcome.status == 0 and not list(tmp_path.iterdir())
    assert all(part in outcome.out for part in ("Strategies", "Round 2 · Agent 3", "Answer: 4"))


def test_json_is_alone_on_standard_output(cli, flags):
    outcome = cli(
        "ask", "2 + 2?", *flags, "--method", "cmad", "--json", "--agents", 2, "--rounds", 3
    )
    result = json.loads(outcome.out)
    assert (result["answer"], result["agreement"], len(result["strategies"])) == ("4", 1, 2)
    assert [(turn["round"], turn["agent"]) for turn in result["turns"]][-1] == (3, 2)
    assert result["usage"]["by_model"]["openai:test"]["calls"] == 7
    assert "Round 1" in outcome.err


def test_markup_and_escape_codes_print_as_text(cli, flags, server):
    server.reply = lambda _: "[red]a[/blue] \x1b[2J\x9b The answer is \\boxed{[/x]}"
    shown = cli("ask", "?", "--method", "cot", *flags).out
    assert "[red]a[/blue] \\x1b[2J\\x9b" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["", "--model", "vllm:x"], 2, "question is empty"),
        (["?", "--method", "nope"], 2, "Unknown method"),
        (["?", "--model", "nope:x"], 2, "Unknown provider"),
        (["?", "--agents", "0"], 2, "agents should be"),
        (["?", "--agents", "two"], 2, "agents should be"),
        (["?", "--model", "openai:x"], 2, "OPENAI_API_KEY"),
        (["?", "--config", "none.toml"], 2, "Cannot read"),
        (["?", "--model", "vllm:x", "--base-url", f"http://127.0.0.1:{free_port()}"], 1, "reach"),
    ],
)
def test_faults_give_one_line(cli, arguments, status, message):
    outcome = cli("ask", *arguments)
    assert outcome.status == status and message in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.slow
def test_a_dash_reads_standard_input(flags, server):
    command = [*MOOT, "ask", "-", "--method", "cot", "--json", *flags]
    done = subprocess.run(command, input="\ufeffÉ + 2?\r\n".encode(), capture_output=True)
    assert json.loads(done.stdout)["question"] == "É + 2?"


def test_every_setting_has_a_described_flag(cli):
    offered = set(re.findall(r"--([a-z0-9-]+)", cli("ask", "--help").out))
    assert {
        name.replace("_", "-") for name in set(Settings.names()) - set(tagged(Tag.NO_FLAG))
    } <= offered
    assert all(field.description for field in Settings.model_fields.values())


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize(
    ("command", "own"),
    [("tune", "--max-error"), ("serve", "--port"), ("train cmad", "--iterations")],
)
def test_help_lists_a_commands_own_flags_before_a_debates(cli, command, own):
    flags = re.findall(r"^  (--[a-z0-9-]+)", cli(*command.split(), "--help").out, re.MULTILINE)
    assert flags.index("--model") < flags.index(own) < flags.index("--summariser")


@pytest.mark.slow
def test_help_loads_no_framework_and_a_hosted_debate_no_torch(server):
    assert not modules_after("import moot, moot.cli") & {"torch", "langchain_core", "pandas"}
    debate = f"import moot; moot.ask('?', method='mlc', model='openai:x', base_url='{server.url}')"
    assert not modules_after(debate) & {"torch", "transformers", "pandas", "sympy"}


def test_eval_compare_and_report(cli, flags, tmp_path):
    (tmp_path / "q.json").write_text(json.dumps(sums(4)))
    found = json.loads(cli("eval", "q.json", *flags, "--json").out)
    assert [found[key] for key in ("n", "n_correct", "n_errors", "accuracy")] == [4, 1, 0, 0.25]
    assert "Too few questions" in cli("compare", "q.json", "--methods", "cot,debate", *flags).out
    assert (
        cli("report", "runs/q-compare", "runs/q-self-consistency-lead", "--csv", "all.csv").status
        == 0
    )
    assert "self-consistency@6" in (tmp_path / "runs/q-compare/report.html").read_text("utf-8")
    assert len((tmp_path / "all.csv").read_text("utf-8").splitlines()) == 1 + 4 * 4


def test_compare_prints_every_column_within_80(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr("moot.cli.terminal.out._width", 80)
    table = f'model = "openai:test"\nbase_url = "{server.url}"\nprice = {{input = 1, output = 2}}'
    (tmp_path / "c.toml").write_text(f'model = "priced"\n[models.priced]\n{table}')
    options = ["--methods", "cot,self-consistency+lead", "--limit", 2, "--config", "c.toml"]
    shown = cli("compare", "example", *options).out.partition("2 questions.")[0]
    assert all(header in shown for header in ("95% interval", "Cost per 1,000", "No answer"))
    assert shown.count("self-consistency+lead") == shown.count("Method") == 2
    assert max(map(len, shown.splitlines())) <= 80


def test_eval_exits_1_if_a_question_ends_in_an_error(cli, flags, server):
    server.fault = lambda _: 400
    outcome = cli("eval", "example", "--limit", 2, *flags, "--json")
    assert outcome.status == 1 and json.loads(outcome.out)["n_errors"] == 2


@pytest.mark.parametrize("command", ["eval", "compare --methods cot"])
def test_what_a_users_code_prints_stays_out_of_the_json(cli, flags, tmp_path, command):
    (tmp_path / "own.py").write_text("def grade(*_):\n    print('Grading')\n    return True")
    options = ["--limit", 1, "--grader", "own.py:grade", "--json"]
    outcome = cli(*command.split(), "example", *options, *flags)
    assert json.loads(outcome.out)["n"] == 1 and "Grading" in outcome.err


def test_the_version_is_the_packages(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert cli("--version").out == f"moot {project['version']}\n"
