"""Time `ctxfold replay --html` and the opening of its page: python benchmarks/replay.py [LOG ...]

Without a log, it makes runs of 900 and 9,000 messages, in English and in Chinese.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from generated import LANGUAGES, tool_loop
from playwright.sync_api import sync_playwright
from timing import command_cost, header, row

# Resolves once a frame has been drawn, with the milliseconds since navigation began.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def made_up(folder):
    for length in (900, 9_000):
        for language in LANGUAGES:
            path = folder / f"{language}-{length}.json"
            path.write_text(json.dumps({"model": "gpt-4o", "messages": list(tool_loop(length, language))}))
            yield path


def opening(browser, report):
    """Seconds of the tab's processor time and of the clock, until the page is drawn."""
    with browser.new_page() as page:
        page.goto(report.as_uri())
        clock = page.evaluate(PAINTED) / 1000
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        assert page.locator("#sides summary").count()
    return metrics["ProcessTime"], clock


def main(logs):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        report = Path(folder, "report.html")
        header("Log", "Replay", "Its memory", "Page", "Opening it", "The same, by the clock")
        for log in map(Path, logs or made_up(Path(folder))):
            cpu, memory = command_cost("replay", log, f"--html={report}")
            row(log.name, cpu, memory, f"{report.stat().st_size / 1e6:.1f} MB", *opening(browser, report))


if __name__ == "__main__":
    main(sys.argv[1:])
