"""Question files as they are published and as people keep them, through to a grade."""

import asyncio
import json
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from moot.answers.equivalence import are_correct
from moot.data import load, rows
from moot.errors import InputError
from moot.records import Problem
from tests.support.answers import extract

CASES = Path(__file__).parents[3] / "shared" / "cases" / "files"
TREES = ["oak", "elm", "ash", "yew"]
SENTENCE = "The ferry leaves the north pier at noon on every weekday."


def expected(number, question, gold=None, choices=(), **others):
    return Problem(id=number, question=question, gold=gold, choices=choices, **others)


def loaded(source, **options):
    notes = []
    return load(source, warn=notes.append, **options), notes


def is_right(said, problem):
    answer = extract(f"The answer is {said}.", choices=problem.choices)
    golds = [problem.gold, *problem.also_right]
    return asyncio.run(are_correct([answer], golds, "auto", problem.choices))[answer]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        if name.endswith(".xlsx"):
            book = Workbook()
            for row in content:
                book.active.append(row)
            book.save(path)
        else:
            path.write_text(content, encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize(
    ("record", "right", "wrong"),
    [
        ({"answer": False}, ["no", "False"], ["yes"]),
        ({"Ground Truth": "Lima"}, ["Lima"], ["Quito"]),
        ({"answer": ["Burma", "Myanmar"]}, ["Burma", "myanmar"], ["Laos"]),
        ({"answers": {"text": ["May", "in May"], "answer_start": [3, 0]}}, ["in May"], ["3"]),
        ({"answer": {"value": "UK", "aliases": ["Britain"]}}, ["UK", "Britain"], ["Wales"]),
        ({"answer": {"a": 1, "b": 2}}, ['{"b": 2, "a": 1}'], ['{"a": 1, "b": 3}']),
        ({"options": TREES, "label": "c"}, ["C", "ash"], ["A"]),
        ({"choices": TREES, "answer": "D and B"}, ["B, D", "(D) and (B)"], ["B", "A, B, D"]),
        ({"choices": TREES, "answer": ["oak", "ash"]}, ["A and C"], ["A", "A or C"]),
        ({"choices": TREES, "answer": "AC"}, ["oak and ash"], ["C"]),
        ({"choices": {"A": "oak", "B": "elm"}, "answer": "B"}, ["elm"], ["A"]),
        ({"choices": {"text": ["2", "1"], "label": ["1", "2"]}, "answerKey": "1"}, ["A"], ["B"]),
        (
            {
                "choices": [{"label": "x", "text": "oak"}, {"label": "y", "text": "elm"}],
                "gold": "y",
            },
            ["B"],
            ["A"],
        ),
    ],
)
def test_golds_are_graded(record, right, wrong):
    [problem], _ = loaded([{"question": "Which?", **record}])
    assert [said for said in right + wrong if is_right(said, problem)] == right
    assert problem.metadata is None


@pytest.mark.parametrize(
    ("gold", "right"), [("2,5", "2.5"), ("1.250,75", "1250.75"), ("-0,125", "-1/8")]
)
def test_a_decimal_comma(save, gold, right):
    table = [["question", "answer"], ["Wie viel?", gold]]
    for path in save("q.xlsx", table), save("q.csv", f'question,answer\nWie viel?,"{gold}"'):
        [problem] = load(path)
        assert is_right(right, problem) and is_right(gold, problem)
        assert not is_right(gold.replace(",", ""), problem)


@pytest.mark.parametrize(
    ("cells", "documents"),
    [
        ({"passage": "One."}, ("One.",)),
        ({"Context": ["One.", "Two."], "story": "Three."}, ("One.", "Two.", "Three.")),
        ({"context": [["Tarn", ["One.", "Two."]]]}, ("Tarn\nOne.\nTwo.",)),
        ({"context": {"title": ["A", "B"], "sentences": [["1"], ["2"]]}}, ("A\n1", "B\n2")),
        ({"paragraphs": [{"title": "A", "text": "One.", "is_supporting": True}]}, ("A\nOne.",)),
    ],
)
def test_passages(cells, documents):
    assert load([{"question": "Q?", **cells}]) == [expected("1", "Q?", documents=documents)]


def test_a_nested_question():
    options = [{"label": "1", "text": "oak"}, {"label": "2", "text": "elm"}]
    record = {"question": {"stem": "Q?", "choices": options}, "answerKey": "2"}
    assert load([record]) == [expected("1", "Q?", "B", ("oak", "elm"))]


def test_a_conversation():
    said = [("system", "Be brief."), ("user", "1+1?"), ("assistant", "2"), ("user", "2+2?")]
    messages = [{"role": role, "content": content} for role, content in said]
    wanted = expected("1", "2+2?", "4", instructions="Be brief.\n\nUser: 1+1?\n\nAssistant: 2")
    assert load([{"input": messages, "ideal": "4"}]) == [wanted]
    assert load([{"messages": [*messages, {"role": "assistant", "content": "4"}]}]) == [wanted]
    with pytest.raises(InputError, match="such as an image"):
        load([{"input": [{"role": "user", "content": [{"type": "image_url"}]}]}])


def counted(choices, *golds):
    return [{"question": "Q?", "choices": choices, "answer": gold} for gold in golds]


@pytest.mark.parametrize(
    ("gold_format", "letters"),
    [("text", ["D", "B"]), ("index0", ["B", "D"]), ("index1", ["A", "C"])],
)
def test_a_gold_that_counts_choices(gold_format, letters):
    records = counted(["4", "3", "2", "1"], 1, 3)
    assert [p.gold for p in load(records, gold_format=gold_format)] == letters
    with pytest.raises(InputError, match=rf"Row 1: .*{letters[0]} [^(]*\({gold_format}\)"):
        load(records)


def test_only_one_way_of_counting_may_fit():
    problems, notes = loaded(counted(TREES, 2, 0, [0, 3]))
    assert [p.gold for p in problems] == ["C", "A", "A, D"]
    assert "from 0" in notes[-1]
    assert [p.gold for p in load(counted(["5", "2", "9"], 2, 9))] == ["B", "C"]
    with pytest.raises(InputError, match=r"index0.*index1"):
        load(counted(TREES, 2))
    with pytest.raises(InputError, match=r"Row 2: .*from 1"):
        load(counted(TREES, 2, 0), gold_format="index1")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.tsv", "Add 1, 0, 0.\t1\nAdd 1, 1, 0.\t2\n"),
        ("q.csv", '"Add 1, 0, 0.",1\n\n"Add 1, 1, 0.",2'),
        ("q.csv", "Add 1, 0, 0.\t1\nAdd 1, 1, 0.\t2"),
        ("q.csv", 'Question,Answer\n"Add 1, 0, 0.",1\n"Add 1, 1, 0.",2'),
        ("q.xlsx", [["Add 1, 0, 0.", 1], ["Add 1, 1, 0.", 2]]),
        ("q.json", '[["Add 1, 0, 0.", 1], ["Add 1, 1, 0.", 2]]'),
    ],
)
def test_columns_by_position(save, name, content):
    wanted = [expected("1", "Add 1, 0, 0.", "1"), expected("2", "Add 1, 1, 0.", "2")]
    for columns in {"question": "1", "gold": "2"}, {"question": 1, "gold": 2}:
        assert loaded(save(name, content), columns=columns)[0] == wanted


def test_positions_count_from_one_unless_pandas_wrote_them(save):
    columns = {"question": "0", "gold": "1"}
    assert load(save("q.csv", "0,1\nQ?,4"), columns=columns) == [expected("1", "Q?", "4")]
    with pytest.raises(InputError, match="position from 1"):
        load(save("q.csv", "Q?,4"), columns=columns)


def test_other_columns_are_kept_and_long_ones_are_named():
    others = {
        "Topic": "boats",
        "Set on": date(2024, 1, 2),
        "Score": float("nan"),
        "Notes": SENTENCE,
    }
    records = [{"question": "Q?", "answer": 1, **others}] * 2
    [problem, _], [note] = loaded(pd.DataFrame(records))
    kept = {"Topic": "boats", "Set on": "2024-01-02", "Score": None, "Notes": SENTENCE}
    assert json.loads(json.dumps(problem.metadata, allow_nan=False)) == kept
    assert "'Notes'" in note
    assert load([problem]) == [problem]
    assert loaded(records, columns={"documents": "Notes"})[1] == []
    with pytest.warns(UserWarning, match="'Notes'"):
        load(records)


def test_a_guessed_gold_column_is_named():
    assert "'label'" in loaded([{"question": "Q?", "label": "spam"}])[1][0]
    [problem], notes = loaded([{"question": "Q?", "answer": "4", "label": "easy"}])
    assert (problem.gold, problem.metadata, notes) == ("4", {"label": "easy"}, [])


@pytest.mark.parametrize(
    ("name", "content", "noted"),
    [
        ("q.csv", "question,gold\nTotal cost?,4\nTOTAL:,4\n", "row 3 is a total"),
        ("q.csv", "id,question,gold\n1,Total cost?,4\nGrand total,,4\n", "row 3 is a total"),
        ("q.xlsx", [["question", "gold"], ["Total cost?", 4], [], ["Total", "=SUM(B2)"]], "row 4"),
        ("q.csv", "question,gold\nTotal cost?,4\n```\n", ""),
        ("q.csv", "```csv\nquestion,gold\nTotal cost?,4\n```", ""),
        (
            "q.csv",
            "Here:\n```\nquestion,gold\nTotal cost?,4\n```\nEnjoy!",
            "outside its code fence",
        ),
        ("q.jsonl", '```json\n{"question": "Total cost?", "gold": 4}\n```\n', ""),
    ],
)
def test_what_is_no_question_is_skipped(save, name, content, noted):
    problems, notes = loaded(save(name, content))
    assert problems == [expected("1", "Total cost?", "4")]
    assert [noted in note for note in notes] == [True] * bool(noted)


def test_a_fence_inside_a_question_stays(save):
    question = "What prints?\n```\nprint(4)\n```\nSay it."
    assert load(save("q.csv", f'question,gold\n"{question}",4'))[0].question == question


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD2"])
def test_a_formatted_cell_far_away_costs_nothing(tmp_path, cell):
    book = Workbook()
    book.active.append(["question", "gold"])
    book.active.append(["Q?", 4])
    book.active[cell].font = Font(bold=True)
    book.save(tmp_path / "q.xlsx")
    assert load(tmp_path / "q.xlsx") == [expected("1", "Q?", "4")]


def test_a_second_sheet_of_questions_is_mentioned(tmp_path):
    book = Workbook()
    for sheet in book.active, book.create_sheet("Week 2"):
        sheet.append(["question"])
        sheet.append(["Q?"])
    book.save(tmp_path / "q.xlsx")
    assert "'Week 2'" in loaded(tmp_path / "q.xlsx")[1][0]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "q.csv").open("wb") as file:
        file.truncate(rows.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match=r"^[^\n]*over the limit of 200 MB[^\n]*$"):
        load(tmp_path / "q.csv")


def test_the_limit_holds_for_the_unpacked_size(save, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MAX_FILE_BYTES", 100_000)
    pd.DataFrame({"question": ["x" * 1000] * 200}).to_parquet(tmp_path / "q.parquet")
    book = save("q.xlsx", [["question"], *([f"{n}" + "x" * 1000] for n in range(200))])
    for path in book, tmp_path / "q.parquet":
        with pytest.raises(InputError, match="when unpacked"):
            load(path)


@pytest.mark.skipif(not CASES.exists(), reason="the shared cases are absent")
def test_the_shared_files():
    options = {"index": {"gold_format": "index0"}, "no": {"columns": {"question": 1, "gold": 2}}}
    right = "yes 42 plum 2.5 plum 2 plum plum A,C plum 5 Velde Holland"
    for path, said in zip(sorted(CASES.iterdir()), right.split(), strict=True):
        problems, _ = loaded(path, **options.get(path.name.split("-")[0], {}))
        assert is_right(said, problems[0]), path.name


def test_what_stands_beside_a_list_of_questions_is_each_ones(save):
    asked = [{"question": "Q?"}, "R?"]
    path = save("q.json", json.dumps({"id": "quiz", "passage": "One.", "questions": asked}))
    assert [(p.id, p.documents) for p in load(path)] == [("1", ("One.",)), ("2", ("One.",))]
    path = save("q.json", json.dumps({"background": SENTENCE, "data": asked}))
    assert "'background'" in loaded(path)[1][0]
    assert load(path, columns={"documents": "background"})[1].documents == (SENTENCE,)


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        ({"metadata": {"passage": "One."}}, "passage"),
        ({"metadata": {"source": {"text": SENTENCE}}}, "source"),
        ({"facts": ["Al is tall.", "Bo is not.", "Cy is.", "Di too."]}, "facts"),
        ({"table": [[n, n * n] for n in range(30)]}, "table"),
        ({"材料": "渡轮每个工作日中午从北码头出发开往对岸的小镇"}, "材料"),
    ],
)
def test_unseen_text_is_named_in_any_shape(cells, name):
    [note] = loaded([{"question": "Q?", "tags": ["boats", "times"], "科目": "数学", **cells}])[1]
    assert repr(name) in note


def test_a_merged_cell_is_each_rows(tmp_path):
    book = Workbook()
    for row in ["question", "passage"], ["Q?", "One."], ["R?"], ["S?"]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "q.xlsx")
    assert [p.documents for p in load(tmp_path / "q.xlsx")] == [("One.",), ("One.",), ()]


@pytest.mark.parametrize(
    "last",
    [
        ",TOTAL (2 questions),6",
        "Total,2 questions,6",
        ",Total: 2 questions,",
        ',"Total: 2 questions, 6 points",',
        ",2 questions in total,",
        "Sum,,6",
        ",**Total marks: 6**,",
    ],
)
def test_a_total_in_any_wording(save, last):
    problems, [note] = loaded(save("q.csv", f"id,question,answer\n1,Q?,4\n{last}"))
    assert problems == [expected("1", "Q?", "4")] and "is a total" in note


@pytest.mark.parametrize(
    "question",
    [
        "Sum 3 + 4",
        "Sum: 12 + 30",
        "Sum 3, 4",
        "Total: 9 - 2",
        "Sum 1/2",
        "Sum 1,2,3",
        "Sum 1..10",
        "Sum of 3 and 4",
    ],
)
def test_a_sum_to_work_out_is_a_question(question):
    assert load([{"topic": "Sum", "question": question}, "Q?"])[0].question == question


def test_a_last_row_that_may_be_a_total_is_mentioned():
    problems, [note] = loaded(["Q?", "Total for week 3"])
    assert len(problems) == 2 and "Row 2" in note


@pytest.mark.parametrize(
    "content",
    [
        '~~~csv\nquestion,gold\nA 5" nail?,4\n~~~',
        '````CSV\nquestion,gold\nA 5" nail?,4\n````\n',
        '```\nquestion,gold\nA 5" nail?,4\n```',
        'question,gold\nA 5" nail?,4\n~~~\n',
        '| question | gold |\n| --- | :-: |\n| A 5" nail? | 4 |',
        'question | gold\n-|-\nA 5" nail? | 4',
    ],
)
def test_fences_and_rules_of_any_kind(save, content):
    assert load(save("q.csv", content)) == [expected("1", 'A 5" nail?', "4")]


def test_a_blank_gold_column_gives_way(save):
    problems, [note] = loaded(save("q.csv", "question,gold,answer\nQ?,,4\nR?,,5"))
    assert problems == [expected("1", "Q?", "4"), expected("2", "R?", "5")] and "'answer'" in note
    problems = load(save("q.csv", "question,gold,label\nQ?,,easy\nR?,5,hard"))
    assert [problem.gold for problem in problems] == [None, "5"]


@pytest.mark.parametrize("row", ["problem,solution", "question,answer"])
def test_a_row_that_reads_like_a_header_is_not_it(save, row):
    problems = load(save("q.csv", f"question,Key\nfirst?,1\n{row}\nthird?,3"))
    assert [p.question for p in problems] == ["first?", row.split(",")[0], "third?"]
