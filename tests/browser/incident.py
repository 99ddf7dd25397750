"""Opens the page of one incident, whose log is full of markup."""

import subprocess
from pathlib import Path

from playwright.sync_api import Page, expect

START = """\
INFO 03-01 10:00:00 [api_server.py:1896] vLLM API server version 0.19.0
INFO 03-01 10:00:00 [utils.py:233] non-default args: {'model': 'org/<u>m</u>', 'gpu_memory_utilization': 0.95}
INFO 03-01 10:01:20 [gpu_model_runner.py:4820] Model loading took 15.00 GiB memory and 70.0 seconds
INFO 03-01 10:02:20 [monitor.py:53] torch.compile took 60.00 s in total
INFO 03-01 10:02:25 [gpu_worker.py:436] Available KV cache memory: 5.50 GiB
INFO 03-01 10:02:50 [gpu_model_runner.py:6905] Graph capturing finished in 25 secs, took 1.31 GiB
INFO 03-01 10:03:00 [core.py:283] init engine (profile, create kv cache, warmup model) took 90.00 seconds
INFO:     Application startup complete.
"""
REFUSED = 'INFO:     10.0.0.1:5000 - "POST /v1/completions HTTP/1.1" 400 Bad Request\n'
OUT_OF_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 896.00 MiB. GPU 0 has a total capacity of "
    "23.56 GiB of which 120.00 MiB is free."
)
SAMPLES = 240


def stats(index: int) -> str:
    running, waiting = min(64, index // 3 + index % 7), max(0, index - 190)
    return (
        f"INFO 03-01 10:{10 + index // 6}:{index % 6}0 [loggers.py:259] Engine 000: Avg prompt throughput: "
        f"{index % 11 * 300}.0 tokens/s, Avg generation throughput: {running * 30}.0 tokens/s, Running: {running} "
        f"reqs, Waiting: {waiting} reqs, GPU KV cache usage: {running * 1.5}%\n"
    )


def write_page(vdiag: Path, out: Path, markup: str) -> Path:
    served = "".join(stats(index) + REFUSED * (index == SAMPLES // 2) for index in range(SAMPLES))
    traceback = ["Traceback (most recent call last):", '  File "/app/<u>.py", line 1, in <module>', f"    {markup}"]
    error = "".join(f"ERROR 03-01 10:50:00 [core.py:1] {line}\n" for line in [*traceback, f"{OUT_OF_MEMORY} {markup}"])
    launch = "vllm serve 'org/<u>m</u>' --gpu-memory-utilization 0.95 --served-model-name '<img src=x>'"
    command = [str(vdiag), "--fail-on", "never", "--format", "html", "--launch", launch]
    log = f"{START}{served}{markup}\n{error}".encode()
    path = out / "incident.html"
    path.write_bytes(subprocess.run(command, input=log, stdout=subprocess.PIPE, check=True).stdout)
    return path


def check(page: Page, out: Path, markup: str) -> None:
    expect(page.locator("h1")).to_contain_text("failed:")
    expect(page.locator(".evidence").first).to_contain_text(markup)
    expect(page.locator("#passage")).to_contain_text(markup)
    expect(page.locator("img, u, a, script, body style")).to_have_count(0)
    expect(page.locator(".chart b")).to_contain_text(["requests running", "requests waiting", "KV cache in use"])
    expect(page.locator(".shares h2")).to_contain_text(["Memory of one GPU", "Startup, 3 min"])
    chart, root = page.locator(".chart svg").first.bounding_box(), page.locator(".flags .root").bounding_box()
    assert chart is not None
    assert root is not None
    assert abs(root["x"] + root["width"] / 2 - chart["x"] - chart["width"]) < 2, "the crash is not at the chart's end"
    page.screenshot(path=out / "incident.png", full_page=True)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 420, "height": 1500})
    page.screenshot(path=out / "incident-phone.png", full_page=True)
    assert page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth"), "too wide for a phone"
