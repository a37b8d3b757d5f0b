"""No command replaces a file of the user's, and no two writers mix their lines."""

import pytest

import moot
from moot.files import new_file, write_lines
from moot.testing import ScriptedModel
from tests.support import sums

CHAT = [{"role": "user", "content": "6 times 7?"}, {"role": "assistant", "content": "42"}]


def run(data, folder):
    settings = {"method": "cot", "keep_prompts": True, "progress": False}
    return moot.evaluate(data, model=ScriptedModel(), out=folder, **settings)


@pytest.mark.parametrize(
    "command", [("export", "a", "--out"), ("report", "a", "--out"), ("report", "a", "--csv")]
)
def test_a_command_replaces_its_own_file_and_never_the_questions(cli, tmp_path, command):
    questions = tmp_path / "questions.jsonl"
    write_lines(questions, [{"messages": CHAT}])
    before = questions.read_bytes()
    run(questions, tmp_path / "a")
    refused = cli(*command, questions)
    assert (refused.status, questions.read_bytes()) == (2, before)
    assert "Choose another name" in refused.err
    assert [cli(*command, "new.jsonl").status for _ in range(2)] == [0, 0]


def test_an_export_that_was_edited_is_the_users(tmp_path):
    found, path = run(sums(2), tmp_path / "a"), tmp_path / "chats.jsonl"
    found.export(path)
    path.write_text(path.read_text().replace("42", "43"))
    with pytest.raises(moot.InputError, match="not an export as Moot wrote it"):
        found.export(path)
    assert "43" in path.read_text()


@pytest.mark.parametrize("command", [("eval", "--method"), ("compare", "--methods")])
def test_a_table_that_cannot_be_written_is_refused_before_any_call(cli, tmp_path, server, command):
    def tabulate(data, out, csv):
        model = ("--model", "vllm:x", "--base-url", server.url)
        return cli(command[0], data, command[1], "cot", *model, "--out", out, "--csv", csv).status

    (tmp_path / "q.csv").write_text("question,gold\n6 times 7?,42\n")
    assert [tabulate("q.csv", "a", "tables/u.csv") for _ in range(2)] == [0, 0]
    table = tmp_path / "tables/u.csv"
    written = table.read_bytes()
    server.requests.clear()
    assert (tabulate(table, "b", "tables/u.csv"), table.read_bytes()) == (2, written)
    table.write_bytes(edited := written.replace(b"\n", b",mine\n"))
    for csv in ("tables/u.csv", "q.csv", "tables", "q.csv/u.csv"):
        assert tabulate("q.csv", "b", csv) == 2
    assert (table.read_bytes(), server.requests) == (edited, [])


def test_any_table_of_results_replaces_any_other(tmp_path):
    found, path = run(sums(2), tmp_path / "a"), tmp_path / "table.csv"
    compared = moot.compare(sums(2), "cot", model=ScriptedModel(), progress=False)
    for source, by in [(compared, "turn"), (found, "call"), (found, "turn"), (found, "question")]:
        source.to_csv(path, by)
    assert path.read_text("utf-8-sig").startswith("id,question,gold,answer,")


def test_two_writers_of_one_path_leave_one_whole_file(tmp_path):
    path = tmp_path / "chats.jsonl"
    with new_file(path) as slow:
        slow.write("slow\n")
        write_lines(path, range(1000))
        assert len(path.read_text().splitlines()) == 1000
    assert (path.read_text(), list(tmp_path.iterdir())) == ("slow\n", [path])


def test_a_second_replay_leaves_the_first(cli, tmp_path):
    moot.evaluate(sums(2), method="self-consistency", model=ScriptedModel(), out=tmp_path / "a")
    assert [cli("replay", "a", "--lead", lead).status for lead in (2, 3)] == [0, 0]
    labels = [moot.load_run(tmp_path / name).label for name in ("a-replay", "a-replay-2")]
    assert labels == ["self-consistency+lead=2", "self-consistency+lead=3"]
