"""The page in Chromium."""

import re

import pytest

import moot
from moot.report import transcripts
from moot.testing import ScriptedModel

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def path(compared, tmp_path_factory):
    return moot.write_report(compared, out=tmp_path_factory.mktemp("page") / "report.html")


def choose(page, **labels):
    for name, label in labels.items():
        page.select_option(f"[name={name}]", label=label)


def listed(page):
    page.wait_for_selector("#transcripts[aria-busy=false]")
    labels = page.locator(".question > summary > .label").all_inner_texts()
    return [label.split()[1] for label in labels]


def test_filters_find_the_scripted_outcomes(visit, path):
    page = visit(path)
    assert len(listed(page)) == 8
    choose(page, arm="debate")
    for mark, names in {
        "Right": ["steady", "rescued", "converted"],
        "Wrong": ["misled", "outvoted", "hopeless"],
        "Fixed": ["rescued", "converted"],
        "Spoiled": ["misled"],
        "No answer": ["silent"],
        "Error": ["broken"],
    }.items():
        choose(page, mark=mark)
        assert listed(page) == names
    expect(page.locator("article")).to_contain_text("the server fell over")
    choose(page, arm="cot")
    assert listed(page) == []
    expect(page.locator("output").first).to_have_text("No question matches.")


def test_what_one_method_got_right_and_another_did_not(visit, path):
    page = visit(path)
    choose(page, arm="debate", mark="Right", beside="cot", besideMark="Wrong or no answer")
    assert listed(page) == ["converted"]
    choose(page, mark="Wrong", besideMark="Right")
    assert listed(page) == ["misled"]
    choose(page, arm="All", mark="Any")
    assert len(listed(page)) == 8


def test_search_reads_replies_only_when_asked(visit, path):
    page = visit(path)
    page.fill("[name=text]", "case MISLED")
    assert listed(page) == ["misled"]
    page.fill("[name=text]", "ydaets & co")
    page.press("[name=text]", "Enter")
    assert listed(page) == []
    choose(page, scope="Replies too")
    assert listed(page) == ["steady"]
    for text, count in {"agree": 0, "Agent 1": 0, r"$\frac{a}": 7, "fell over": 1}.items():
        page.fill("[name=text]", text)
        assert len(listed(page)) == count


def test_methods_stand_side_by_side_with_their_maths(visit, path):
    page = visit(path)
    expect(page.locator("article h3")).to_have_text(["cot", "debate", re.compile("self-cons")])
    choose(page, arm="debate", beside="cot")
    expect(page.locator("article h3")).to_have_text(["debate", "cot"])
    left, right = (article.bounding_box() for article in page.locator("article").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    above, below = (part.bounding_box() for part in page.locator("mfrac mi").all()[:2])
    assert above["y"] < below["y"]


def test_the_page_fits_a_phone(visit, path):
    page = visit(path)
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_selector("article")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    hints = """[...document.querySelectorAll(".table")].map((table) => [
        table.scrollWidth > table.clientWidth,
        getComputedStyle(table, "::before").visibility == "visible",
    ])"""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert set(map(tuple, page.evaluate(hints))) == {(True, True), (False, False)}


def test_text_stays_text(visit, tmp_path):
    text = "</script><!--<img src=x> &amp; $5 and $6 é日本"
    reply = rf"{text} $\text{{<img src=y>}} \href{{page.html}}{{z}}$ The answer is 1."
    moot.compare(
        [{"id": "<img>", "question": text, "gold": "1"}],
        arms={text: {"method": "cot"}},
        model=ScriptedModel(reply),
        out=tmp_path,
        progress=False,
    )
    page = visit(moot.write_report(tmp_path))
    for place in ("td", ".key", "article h3", ".question > summary", ".turn .text"):
        expect(page.locator(place).first).to_contain_text(text)
    assert page.locator("img, math [href]").count() == 0
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'; script-src 'sha256-")


def test_pages_and_repeats_across_many_chunks(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "CHUNK_CHARS", 2000)
    model = ScriptedModel(lambda call: f"With seed {call.seed}, the answer is 1.")
    data = [{"id": f"q{n}", "question": f"Number {n}?"} for n in range(23)]
    found = moot.compare(
        data, "cot", model=model, samples=1, repeats=2, out=tmp_path, progress=False
    )
    page = visit(moot.write_report(tmp_path))
    assert listed(page) == [f"q{n}" for n in range(10)]
    choose(page, arm="cot", seed="2")
    page.get_by_text("Next").last.focus()
    for _ in range(3):
        listed(page)
        page.keyboard.press("Enter")
    expect(page.get_by_text("Next").first).to_be_focused()
    assert listed(page) == ["q20", "q21", "q22"]
    expect(page.get_by_text("Next").first).to_be_disabled()
    expect(page.locator("article")).to_have_count(1)  # Only an open question is unpacked.
    page.get_by_text("Number 22?").click()
    replies = found.arms[0].runs[1].to_pandas()["reply"]
    expect(page.locator(".turn .text")).to_have_text([replies[20], replies[22]])

    page.get_by_text("Link to this question").last.click()
    page.reload()
    expect(page.locator(".question[open] > summary")).to_contain_text("Number 22?")
    expect(page.locator(".question[open] > summary")).to_be_focused()
    expect(page.locator(".question[open] > summary")).to_be_in_viewport()
    expect(page.locator(".turn .text").first).to_have_text(replies[22])
    page.evaluate("location.hash = 'question=none'")
    expect(page.locator("#unlinked")).to_be_visible()


def test_a_reload_and_a_link_keep_the_filters(visit, path):
    page = visit(path)
    choose(page, arm="debate", mark="Right")
    page.fill("[name=text]", "E")
    names = listed(page)
    page.get_by_role("link", name="Methods", exact=True).click()
    page.reload()
    assert listed(page) == names and 1 < len(names) < 8
    assert page.input_value("[name=mark]") == "right" and page.input_value("[name=text]") == "E"

    page.locator(".question > summary").nth(1).click()
    for link in page.locator(".link").all()[:2]:
        link.click()
    expect(page.get_by_text("The address bar has the link")).to_have_count(1)
    page.reload()
    assert listed(page) == names
    expect(page.locator(".question[open] > summary")).to_contain_text(names[1])


def test_a_search_shows_where_it_matched(visit, path):
    page = visit(path)
    choose(page, scope="Replies too")
    page.fill("[name=text]", "SERVER FELL")
    assert listed(page) == ["broken"]
    expect(page.locator(".match")).to_contain_text("Found in the replies of debate: ")
    expect(page.locator(".match mark")).to_have_text("server fell")
    page.fill("[name=text]", "(.*")
    assert listed(page) == []
