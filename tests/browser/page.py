"""Scans the corpus and a log full of markup, and uses the page as a person would."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import incident
from playwright.sync_api import Page, expect, sync_playwright

CORPUS = Path(__file__).resolve().parents[2] / "corpus"
MARCH = 1_772_323_200
DAY = 86_400
# Each part would change the page's title or add an element, if it were ever parsed.
MARKUP = (
    "</script><script>document.title='taken'</script><img src=x onerror=\"document.title='taken'\">"
    "<!--<script> `<u>tick</u>` &lt;kept&gt; <style>body{display:none}</style><a href=x>link</a> ]]> \\u003c"
)
MARKUP_FILE = "<img src=x onerror=alert(1)>.log"


def write_logs(folder: Path) -> None:
    folder.mkdir(parents=True)
    rng = random.Random(1)
    logs = sorted(CORPUS.rglob("*.log"))
    common = rng.sample(logs, 8)
    for number, log in enumerate(rng.choices(common, weights=range(8, 0, -1), k=70) + rng.sample(logs, 15)):
        copy = shutil.copyfile(log, folder / f"{number:02}-{log.name}")
        time = MARCH + rng.randrange(30 * DAY)
        os.utime(copy, (time, time))
    traceback = f'Traceback (most recent call last):\n  File "/app/<u>.py", line 1, in f\n    f()\nOddError: {MARKUP}\n'
    (folder / MARKUP_FILE).write_text(traceback)
    os.utime(folder / MARKUP_FILE, (MARCH + 40 * DAY, MARCH + 40 * DAY))
    (folder / "<u>.png").write_bytes(b"\x89PNG\r\n\x1a\n")


def check_charts(page: Page, counts: list[int], incidents: int) -> None:
    expect(page.locator("h1")).to_contain_text(f"{incidents} incidents")
    expect(page.locator(".cause b")).to_have_text([str(count) for count in counts[:10]])
    widths = page.locator(".bar").evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert all(abs(width / widths[0] - count / counts[0]) < 0.02 for width, count in zip(widths, counts, strict=False))
    tips = page.locator(".column").evaluate_all("columns => columns.flatMap(c => c.title.split('\\n').slice(1))")
    assert sum(int(tip.split()[0]) for tip in tips) == sum(counts), "the chart over time lacks incidents"
    expect(page.locator("#incidents details")).to_have_count(50)
    page.locator("#incidents .more").click()
    expect(page.locator("#incidents details")).to_have_count(incidents)
    page.locator(".column").last.click()
    expect(page.locator("#shown")).not_to_contain_text(f"{incidents} of")
    page.locator("#chosen button").click()
    expect(page.locator("#shown")).to_contain_text(f"{incidents} of")


def check_roll_ups(page: Page, by: dict[str, list[dict[str, object]]]) -> None:
    """The page counts as the summary does, and a kind opens into its causes."""
    for name in ["release", "model", "kind"]:
        page.locator("#dimensions").get_by_role("button", name=name).click()
        expect(page.locator(".row b")).to_have_text([str(row["problems"]) for row in by[name][:10]])
    expect(page.locator("#time-unit")).to_contain_text("by kind")
    page.locator(".row").first.click()
    expect(page.locator("#time-unit")).to_contain_text("by cause")
    expect(page.locator("#shown")).to_contain_text(f"· {by['kind'][0]['problems']} of")
    page.locator("#chosen button").click()


def check_markup(page: Page) -> None:
    page.get_by_role("searchbox").fill("ODDERROR onerror")
    expect(page.locator("#incidents details")).to_have_count(1)
    page.locator(".cause").click()
    page.locator("#incidents summary").click()
    expect(page.locator(".evidence")).to_have_text(f"logs/{MARKUP_FILE}:4OddError: {MARKUP}")
    expect(page.locator("#not-read")).to_contain_text("logs/<u>.png")
    expect(page.locator("img, u, a, body style")).to_have_count(0)
    expect(page.locator("script")).to_have_count(3)
    expect(page).to_have_title("vdiag scan")


def main() -> None:
    vdiag, chromium, out = Path(sys.argv[1]).resolve(), sys.argv[2], Path(sys.argv[3]).resolve()
    shutil.rmtree(out / "logs", ignore_errors=True)
    write_logs(out / "logs")

    def scan(form: str) -> bytes:
        command = [str(vdiag), "scan", "logs", "--fail-on", "never", "--format", form]
        return subprocess.run(command, cwd=out, stdout=subprocess.PIPE, check=True).stdout

    summary = json.loads(scan("json"))
    (out / "scan.html").write_bytes(scan("html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(viewport={"width": 1280, "height": 1500}, offline=True)
        faults: list[str] = []
        requests: list[str] = []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "scan.html").as_uri())
        assert not faults, faults
        page.screenshot(path=out / "overview.png")
        check_roll_ups(page, summary["by"])
        check_charts(page, [cause["count"] for cause in summary["causes"]], summary["incidents"])

        rank, cause = next((rank, cause) for rank, cause in enumerate(summary["causes"]) if cause["fix"])
        page.locator(".cause").nth(rank).click()
        expect(page.locator("#incidents details")).to_have_count(cause["count"])
        page.locator("#incidents summary", has_text=cause["example"]["source"]).click()
        expect(page.locator(".evidence").first).to_contain_text(cause["example"]["text"])
        expect(page.locator("#incidents .label").first).to_have_text("fix:")
        page.screenshot(path=out / "cause.png", full_page=True)
        page.locator("#chosen button").click()

        check_markup(page)
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 420, "height": 1500})
        page.screenshot(path=out / "markup.png")
        assert page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth"), "too wide for a phone"
        assert not faults, faults
        assert requests == [page.url], requests

        requests.clear()
        page.emulate_media(color_scheme="light")
        page.set_viewport_size({"width": 1280, "height": 1500})
        page.goto(incident.write_page(vdiag, out, MARKUP).as_uri())
        incident.check(page, out, MARKUP)
        assert not faults, faults
        assert requests == [page.url], requests
        browser.close()
    print(f"ok: screenshots are in {out}")


if __name__ == "__main__":
    main()
