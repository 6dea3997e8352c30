"""The report, in a real browser."""

import shutil

import pytest

from ctxfold.replay import replay
from tests.replay.samples import claude_code, forgetful, lines
from tests.support.needs import missing
from tests.support.runs import assistant, call, result, user

MARKUP = (
    "</script><!--<script><img src=x onerror=\"document.title='ran'\"><b id=injected>$data ${x}</b>\ud800\x00\u2028"
)


def chinese(count=30):
    messages = [user("请查明夜间导出任务为什么失败。不要修改数据库的结构。")]
    for step in range(count):
        rows = "\n".join(f"第{row}行：订单 A{step}{row:04} 缺少收货地址字段，导出时被跳过。" for row in range(12))
        messages += [call(f"c{step}", text=f"我来查看第{step}批订单的日志。"), result(f"c{step}", rows)]
    return messages


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        missing("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, which may raise no error and ask for no other file."""
    troubles, pages = [], []

    def opened(comparison, width=1280, **options):
        comparison.save_html(path := tmp_path / "report.html")
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for page in pages:
        page.close()
    assert not troubles


def test_it_shows_the_figures_and_marks_each_fold(show):
    comparison = replay(forgetful(), 1500)
    page, totals = show(comparison), comparison.rows[0].totals
    assert page.inner_text("h1") == comparison.headline
    assert page.locator("#comparison td").all_inner_texts()[:3] == comparison.table()[1][:3]
    assert page.locator("#tokens .fold").count() == totals.folds
    assert f"steplog ${totals.cost:.4f}" in page.inner_text("#lines")
    assert page.evaluate("sum(Object.values(tokensByKind(detail(), steps())).flat())") == totals.tokens


def test_any_call_shows_the_view_beside_the_original(show):
    page = show(replay(forgetful(), 1500))
    page.fill("#step", "0")
    assert page.inner_text("#readout").startswith("Call 1 of 30.") and not page.locator(".changed").count()
    page.click("#next")
    assert "a fold" in page.inner_text("#readout")
    original, seen = page.locator(".changed .side").all()[:2]
    seen.locator("pre", has_text="are folded").wait_for()
    original.locator("details", has_text="#5 tool").click()
    assert original.locator("pre").last.inner_text() == forgetful()[5]["content"]

    page.click("#strategies >> text=truncate")
    box = page.locator("#tokens").bounding_box()
    page.click("#tokens", position={"x": box["width"] - 10, "y": 50})
    assert page.inner_text("#readout").startswith("Call 30 of 30")
    assert page.locator("#lost code").all_inner_texts() == ["table_019x"]


def test_a_transcripts_text_stays_text(show):
    messages = [user(MARKUP), *forgetful(12)[2:], assistant(MARKUP), user(MARKUP), assistant(MARKUP)]
    page = show(replay({"model": MARKUP, "messages": messages}, 1200))
    page.click("summary >> nth=0")
    assert page.locator("pre").first.evaluate("(node) => JSON.stringify(node.textContent)") == (
        page.evaluate("JSON.stringify(data.details[0].messages[0].text)")
    )
    assert "<b id=injected>" in page.inner_text("#subject") and "<b id=injected>$data" in page.inner_text(
        "pre >> nth=0"
    )
    assert page.title() == "ctxfold replay" and not page.locator("#injected, img").count()


@pytest.mark.parametrize(("width", "scheme", "ink"), [(360, "dark", 232), (1600, "light", 27)])
def test_it_fits_the_window_and_follows_the_colour_scheme(show, width, scheme, ink):
    page = show(replay([*chinese(), user("x" * 900), assistant("好")], 2500), width, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("getComputedStyle(document.body).color").startswith(f"rgb({ink},")
    assert "请查明夜间导出任务" in page.inner_text("#sides")


def test_a_folder_lists_every_run_and_shows_the_longest(show, tmp_path):
    for count in (1, 6, 12):
        (tmp_path / f"{count}.jsonl").write_text(lines(claude_code(count)), "utf-8")
    page = show(replay(tmp_path, 1500, detailed=2))
    assert page.locator("#runs tbody tr").count() == 3 and page.locator("#run option").count() == 2
    page.select_option("#run", index=1)
    assert " of 6" in page.inner_text("#readout")


def test_without_details_it_quotes_nothing(show):
    page = show(replay(forgetful(1), detailed=0))
    assert "change nothing" in page.inner_text("h1") and page.is_hidden("#inspector")
    assert "nightly export" not in page.content()
