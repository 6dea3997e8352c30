"""Time `ctxfold replay --html` and the opening of its page: python benchmarks/replay.py [LOG ...]

Without a log, it makes runs of 900 and 9,000 messages, in English and in Chinese.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from generated import LANGUAGES, tool_loop
from playwright.sync_api import sync_playwright

# Resolves once a frame has been drawn, with the milliseconds since navigation began.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def made_up(folder):
    for length in (900, 9_000):
        for language in LANGUAGES:
            path = folder / f"{language}-{length}.json"
            path.write_text(json.dumps({"model": "gpt-4o", "messages": list(tool_loop(length, language))}))
            yield path


def replay(log, report):
    """Seconds of processor time and of the clock, for the whole command."""
    command = [sys.executable, "-m", "ctxfold", "replay", log, f"--html={report}"]
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return cpu, after.elapsed - before.elapsed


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
        for log in map(Path, logs or made_up(Path(folder))):
            times = [
                "{:.2f} s CPU, {:.2f} s clock".format(*each) for each in (replay(log, report), opening(browser, report))
            ]
            print(f"{log.name:<20} replay: {times[0]}; its {report.stat().st_size / 1e6:.1f} MB page: {times[1]}")


if __name__ == "__main__":
    main(sys.argv[1:])
