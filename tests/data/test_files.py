import json
from datetime import datetime, time

import pandas as pd
import pytest
from openpyxl import Workbook

from moot.data import load
from moot.errors import InputError
from moot.records import MAX_QUESTION_CHARS, Problem

RECORDS = [
    {"question": "Which code is Zoé's?", "gold": "007"},
    {"question": "Halve 1, exactly.", "gold": "1/2"},
]
CLEAN = [Problem(id=str(n), **record) for n, record in enumerate(RECORDS, start=1)]
LINES = "\n".join(map(json.dumps, RECORDS))
BODY = 'Which code is Zoé\'s?,007\n"Halve 1, exactly.",1/2\n'


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(rows, formats=None):
        book = Workbook()
        book.active.append(["Notes"])
        sheet = book.create_sheet("Quiz")
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
        book.save(tmp_path / "quiz.xlsx")
        return tmp_path / "quiz.xlsx"

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question,gold\n" + BODY),
        ("q.CSV", "\ufeff Question , ANSWER \r\n" + BODY.replace("\n", "\r\n")),
        ("q.csv", "Week 3, maths\n\nquestion,gold\n,\n" + BODY + "\n,\n"),
        ("q.csv", "Question\nquestion,gold\n" + BODY + "question,gold\n"),
        ("q.csv", "question,gold\n" + BODY.replace("\n", ",\n")),
        ("q.csv", "sep=;\nquestion;gold\nWhich code is Zoé's?;007\nHalve 1, exactly.;1/2\n"),
        ("q.tsv", "question\tgold\nWhich code is Zoé's?\t007\nHalve 1, exactly.\t1/2"),
        ("q.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("q.json", LINES),
        ("q.json", json.dumps(RECORDS, indent=2)),
        ("q.json", json.dumps({"data": RECORDS})),
    ],
)
def test_a_file_as_people_save_it(save, name, content):
    assert load(save(name, content)) == CLEAN


def test_parquet(tmp_path):
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "q.parquet")
    assert load(str(tmp_path / "q.parquet")) == CLEAN


def test_a_workbook_reads_as_it_is_shown(workbook):
    golds = [7, 0.4, 12.0, 0, time(3, 30), "1/2", None]
    rows = [["Quiz"], [], ["Question", "Gold", "Set on"]]
    rows += [["Q?", gold, datetime(2024, 1, 2)] for gold in golds]
    problems = load(workbook(rows, {"B4": "000", "B5": "0%"}))
    assert [p.gold for p in problems] == ["007", "40%", "12", "0", "03:30", "1/2", None]


@pytest.mark.parametrize(
    ("gold", "cause"),
    [(datetime(2024, 1, 2), "it is a date"), ("=1+1", "no stored result"), ("#DIV/0!", "#DIV/0!")],
)
def test_a_spoiled_workbook_cell_is_named(workbook, gold, cause):
    with pytest.raises(InputError, match=f"sheet 'Quiz', row 2: .*{cause}"):
        load(workbook([["question", "gold"], ["Q?", gold]]))


def test_one_column_keeps_its_commas(save):
    [problem] = load(save("q.csv", "question\nAdd 1, 2 and 3.\n"))
    assert (problem.question, problem.gold) == ("Add 1, 2 and 3.", None)


def test_semicolons_bring_decimal_commas(save):
    assert load(save("q.csv", "question;gold\nQ?;2,5\n"))[0].gold == "2.5"


def test_columns_can_be_named(save):
    path = save("q.csv", "My quiz\nRef,Task,Key,answer\nx,Q?,4,ignored\n")
    columns = {"id": "ref", "question": "Task", "gold": "Key"}
    assert load(path, columns=columns) == [
        Problem(id="x", question="Q?", gold="4", metadata={"answer": "ignored"})
    ]


@pytest.mark.parametrize(
    "content",
    [
        "question,choices,gold\nQ?,oak | elm | ash | yew,elm",
        "question,choices,gold\nQ?,\"['oak', 'elm', 'ash', 'yew']\",b",
        'question,options,gold\nQ?,"A) oak\nB) elm\nC) ash\nD) yew",B) elm',
        "question,A,B,C,D,answer\nQ?,oak,elm,ash,yew,B",
        "question,Option 1,Option 2,Option 3,Option 4,Option 5,answer\nQ?,oak,elm,ash,yew,,(B)",
    ],
)
def test_choices_in_a_table(save, content):
    [problem] = load(save("q.csv", content))
    assert (problem.choices, problem.gold) == (("oak", "elm", "ash", "yew"), "B")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "question,gold\nCafé?,1".encode("cp1252"), "line 2: .*Save it as UTF-8"),
        ("q.csv", "question,gold\nA?,1\n\n,2", "row 4: the question is empty"),
        ("q.csv", "question,gold\nAdd 1, 2,3", "row 2: it has 3 cells"),
        ("q.csv", "question,gold,note\nA?,1,\nAdd 1, 2,3,", "row 3: it has 4 cells"),
        ("q.csv", 'question,gold\nA?,1\n"B?,2\nC?,3', "row 3: a quotation mark"),
        ("q.csv", "question;gold\nA?;1,500", r"row 2: .*1\.500 or 1500"),
        ("q.csv", "id,question\n7,A?\n7,B?", "row 3: the id '7' is already that of .*row 2"),
        ("q.csv", "question,gold,Gold\nA?,1,2", "two columns are named 'gold'"),
        ("q.csv", "question,gold,gold\nA?,1,2", "two columns are named 'gold'"),
        ("q.csv", "task,key\nA?,1", "no 'question' column, only task, ?key"),
        ("q.csv", "question,choices,gold\nA?,x | y,C", "row 2: the gold 'C' is neither"),
        ("q.csv", "question,choices\nA?,x y", "row 2: expected 2 to 26 choices"),
        ("q.csv", "question,gold\n", "holds no questions"),
        ("q.jsonl", "", "holds no questions"),
        ("q.jsonl", LINES + '\n{"question": ', "line 3, column 14: not valid JSON"),
        ("q.jsonl", '{"question": "A?", "id": [1, 2]}', "cannot read the id"),
        ("q.jsonl", '{"question": "\\ud83d"}', "cannot read the question"),
        ("q.json", '[{"question": "A?"}, 3]', "row 2: expected a question"),
        ("q.xlsx", "question", "not a readable workbook"),
        ("q.parquet", "question", "not a readable Parquet"),
        ("q.xml", "<Problem>", "not valid XML.*line 1"),
        ("q.doc", "question", "Cannot tell the format"),
    ],
)
def test_a_bad_file_gets_its_cause_and_row(save, name, content, message):
    with pytest.raises(InputError, match=message):
        load(save(name, content))


def test_the_size_limit_counts_documents(save):
    content = "question,documents\nA?,short\nB?," + "x" * MAX_QUESTION_CHARS
    with pytest.raises(InputError, match=r"row 3: .*200,002 characters"):
        load(save("q.csv", content))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*nothing\.csv"):
        load(tmp_path / "nothing.csv")


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            {"question": "Q?", "answer": "So 2*600=<<2*600=1200>>1200.\n#### 1,200"},
            {"gold": "1200", "solution": "So 2*600=1200."},
        ),
        (
            {"ID": "x-1", "Body": "Ana has 2 cats", "Question": "How many?", "Answer": 2.0},
            {"id": "x-1", "question": "Ana has 2 cats. How many?", "gold": "2"},
        ),
        (
            {"iIndex": 0, "sQuestion": " Q? ", "lSolutions": [0.25]},
            {"id": "0", "question": "Q?", "gold": "0.25"},
        ),
        (
            {"question": "Q?", "options": ["A)A)5", "B)6"], "correct": "B", "rationale": "Add."},
            {"choices": ("5", "6"), "gold": "B", "solution": "Add."},
        ),
    ],
)
def test_published_layouts(save, record, expected):
    [problem] = load(save("q.jsonl", json.dumps(record)))
    assert {field: getattr(problem, field) for field in expected} == expected


def test_a_folder_of_problems(save, tmp_path):
    save("algebra/3.json", json.dumps({"problem": "Q?", "solution": r"$\boxed{\frac{1}{2}}$."}))
    [problem] = load(tmp_path)
    assert (problem.id, problem.gold) == ("algebra/3.json", r"\frac{1}{2}")


def test_a_semicolon_file_may_group_thousands_with_points(tmp_path):
    path = tmp_path / "quiz.csv"
    path.write_text("question;gold\nHow much?;1.250,50\n")
    assert load(path)[0].gold == "1250.50"
    path.write_text("question;gold\nHow much?;1.250\n")
    with pytest.raises(InputError, match=r"could be 1\.250 or 1250"):
        load(path)
