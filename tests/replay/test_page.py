"""The report, in a real browser."""

from contextlib import ExitStack

import pytest

from ctxfold.replay import replay
from tests.replay.browser import chromium, opened
from tests.replay.samples import claude_code, forgetful, lines, metered
from tests.support.runs import assistant, call, result, user

ALONE = {"strategies": [], "budgets": []}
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
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def shown(comparison, width=1280, **options):
        comparison.save_html(path := tmp_path / "report.html")
        return pages.enter_context(opened(browser, path, width, **options))

    with ExitStack() as pages:
        yield shown


def test_it_shows_the_figures_and_marks_each_fold(show):
    comparison = replay(forgetful(), 1500)
    page, totals = show(comparison), comparison.rows[0].totals
    assert page.inner_text("h1") == comparison.advice[0]
    page.select_option("#row", index=0)
    assert page.locator("#comparison td").all_inner_texts()[:3] == comparison.table()[1][:3]
    assert page.locator("#tokens .fold").count() == totals.folds
    assert f"steplog ${totals.net_cost:.2f}" in page.inner_text("#lines")
    assert page.evaluate("sum(Object.values(tokensByKind(detail(), steps())).flat())") == totals.tokens


def test_any_call_shows_the_view_beside_the_original(show):
    page = show(replay(forgetful(), 1500, budgets=[]))
    page.fill("#step", "0")
    assert page.inner_text("#readout").startswith("Call 1 of 30.") and not page.locator(".changed").count()
    page.click("#next")
    assert "a fold" in page.inner_text("#readout")
    original, seen = page.locator(".changed .side").all()[:2]
    seen.locator("pre", has_text="are folded").wait_for()
    original.locator("details", has_text="#5 tool").click()
    assert original.locator("pre").last.inner_text() == forgetful()[5]["content"]

    page.select_option("#row", label="truncate, 1,500")
    box = page.locator("#tokens").bounding_box()
    page.click("#tokens", position={"x": box["width"] - 10, "y": 50})
    assert page.inner_text("#readout").startswith("Call 30 of 30")
    assert page.locator("#missing button").all_inner_texts() == ["table_019x → #41"]


def test_it_leads_with_the_recommended_setting_and_shows_the_recorded_bill(show, tmp_path):
    (tmp_path / "log").write_text(lines(metered(70, fixed=3000, rows=60)))
    comparison = replay(tmp_path / "log", 1_000, budgets=[12_000], strategies=[])
    page = show(comparison, permissions=["clipboard-read", "clipboard-write"])
    assert page.inner_text("h1") == "Recommended budget: 12,000 tokens." and "too small" in page.inner_text("#headline")
    assert page.input_value("#row") == "steplog, 12,000"
    for place in ("#tiles", "#lines", "#comparison"):
        assert "as recorded" in page.inner_text(place) and f"${comparison.recorded.cost:.2f}" in page.inner_text(place)
    for recipe, text in zip(page.locator(".recipe").all(), comparison.recipe, strict=True):
        recipe.locator("button").click()
        recipe.locator("button", has_text="Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == text


def test_each_blind_step_is_on_the_chart_and_leads_to_the_message(show):
    comparison = replay(forgetful(), 1500, strategy="truncate", **ALONE)
    page = show(comparison)
    assert page.locator("#tokens .blind").count() == comparison.rows[0].totals.blind == 20
    page.locator("#tokens .blind").first.click()
    assert page.inner_text("#readout").startswith("Call 11 of 30")
    page.click("#next-blind")
    page.click("#missing button")
    assert "#5 tool" in page.inner_text("#holder") and page.inner_text("#holder mark") == "table_001x"


def test_a_list_of_missing_names_says_where_it_is_cut(show):
    names = " ".join(f"order_{number:04}" for number in range(45))
    messages = [*forgetful(0), call("a"), result("a", names), *forgetful(9)[2:], call("z", arguments={"ids": names})]
    page = show(replay(messages, 1000, strategy="truncate", **ALONE))
    page.locator("#tokens .blind").last.click()
    assert page.locator("#missing button").count() == 30 and page.inner_text("#missing").endswith("and 15 more")


def test_pressing_a_call_answers_in_the_chart_itself(show):
    page = show(replay(forgetful(), 1500, **ALONE), 390)
    page.click("#tokens", position={"x": 48, "y": 100})
    assert page.text_content("#tokens .flag").startswith("Call 1: ")
    assert 0 <= page.locator("#tokens .flag").bounding_box()["y"] < 800


def test_messages_with_a_turn_id_are_not_shown_as_replaced(show):
    page = show(replay([message | {"turn_id": number // 2} for number, message in enumerate(forgetful(4))], **ALONE))
    assert page.locator(".same").count() == 1 and not page.locator(".changed").count()


def test_the_keyboard_crosses_a_pane_at_once_and_keeps_its_place_at_the_last_fold(show):
    page = show(replay(forgetful(80), 1500, **ALONE))
    page.focus("#next")
    for _ in range(page.locator("#tokens .fold").count() + 1):
        page.keyboard.press("Enter")
    assert page.get_attribute(":focus", "id") == "next" and page.get_attribute("#next", "aria-disabled") == "true"

    original, seen = page.locator(".changed .side").all()[:2]
    original.locator("summary").first.focus()
    page.keyboard.press("End")
    page.keyboard.press("Enter")  # on "Show more"
    page.keyboard.press("ArrowDown")
    assert original.locator("summary").nth(101).evaluate("(node) => node === document.activeElement")
    page.keyboard.press("Tab")
    assert seen.locator(":focus").count() == 1


def test_the_charts_stop_comparing_where_the_model_would_refuse(show):
    comparison = replay(forgetful(40), 1500, window=3000, **ALONE)
    page = show(comparison)
    page.fill("#step", "39")
    assert "would refuse" in page.inner_text("#readout") and "refused after" in page.text_content("#tokens")
    assert f"send everything ${comparison.whole.cost:.4f}" in page.inner_text("#lines")


def test_a_transcripts_text_stays_text(show):
    messages = [user(MARKUP), *forgetful(12)[2:], assistant(MARKUP), user(MARKUP), assistant(MARKUP)]
    page = show(replay({"model": MARKUP, "messages": messages}, 1200))
    page.click("summary >> nth=0")
    page.wait_for_selector("details >> nth=0 >> pre")
    assert page.locator("pre").first.evaluate("(node) => JSON.stringify(node.textContent)") == (
        page.evaluate("JSON.stringify(detail().messages[0].text)")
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


@pytest.fixture
def folder(tmp_path):
    for count in (1, 6, 12):
        (inner := tmp_path / "logs" / f"{count}{'-home-someone-a-project' * 8}").mkdir(parents=True)
        (inner / f"{'f' * 60}.jsonl").write_text(lines(claude_code(count)), "utf-8")
    return tmp_path / "logs"


def test_every_listed_run_opens_and_only_the_longest_are_quoted(show, folder):
    page = show(replay(folder, 1500, detailed=1))
    for run, calls in zip(page.locator("#runs button").all(), (12, 6, 1), strict=True):
        run.click()
        assert f" of {calls}" in page.inner_text("#readout") and page.input_value("#run") == run.inner_text()
        assert page.is_visible("#unquoted") == (calls < 12) == ("nightly export" not in page.inner_text("#sides"))


def test_a_list_of_runs_says_where_it_is_cut(show, tmp_path):
    (tmp_path / "log").write_text(lines([user(f"Task {number}"), assistant("Done.")] for number in range(33)))
    assert show(replay(tmp_path / "log", **ALONE)).inner_text("#runs h2") == "The 30 longest of 33 runs"


def test_after_back_the_picker_and_the_charts_agree(show, folder):
    page = show(replay(folder, 1500))
    page.select_option("#run", index=1)
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#run").startswith("6-") and " of 6" in page.inner_text("#readout")


@pytest.mark.parametrize("width", [390, 820, 1280])
def test_no_figure_of_a_table_is_out_of_sight(show, folder, width):
    page = show(replay(folder, 300), width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    is_whole = "(cell) => cell.getBoundingClientRect().right <= innerWidth && cell.scrollWidth <= cell.clientWidth"
    assert page.locator("td").evaluate_all(f"(cells) => cells.length > 50 && cells.every({is_whole})")


def test_without_details_it_quotes_nothing(show):
    page = show(replay(forgetful(1), detailed=0))
    assert "change nothing" in page.inner_text("#headline") and page.is_hidden("#inspector")
    assert "nightly export" not in page.content()
