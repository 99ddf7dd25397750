"""Says what the releases that are new to the table changed."""

from collections import defaultdict
from itertools import groupby

HEADINGS = {
    "flag": "Flags",
    "keyword": "Keywords of `LLM(...)`",
    "variable": "Variables",
    "alias": "Aliases",
    "choice": "Values",
    "key": "JSON keys",
    "default": "Defaults",
}


def spans(releases: list[str], present: set[str]) -> str:
    """`0.5.5..0.8.5,0.33.0..`: each span starts at its first release and ends before its second."""
    parts: list[str] = []
    for has, run in groupby(releases, present.__contains__):
        first = next(run)
        if has:
            parts.append(f"{',' if parts else ''}{first}..")
        elif parts:
            parts.append(first)
    return "".join(parts)


def releases(table: str) -> list[str]:
    """The table's last row lists them."""
    return table.splitlines()[-1].split()[3:]


def of_release(table: str, release: str) -> str:
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in table.splitlines():
        if line.startswith("#"):
            continue
        name, aspect, spans, *text = line.split(" ", 3)
        shown = " ".join([name] if aspect == "flag" else [name, *text])
        for span in spans.split(","):
            first, gone = span.split("..")
            if release in (first, gone):
                found[aspect, "added" if release == first else "removed"].append(shown)
    lines = [
        f"- {heading} {change}: {', '.join(f'`{item}`' for item in items)}"
        for change in ("removed", "added")
        for aspect, heading in HEADINGS.items()
        if (items := found[aspect, change])
    ]
    return "\n".join([f"## vLLM {release}", "", *(lines or ["No setting changed."]), "", ""])


def describe(old: str, new: str) -> str:
    known = releases(old)
    return "".join(of_release(new, release) for release in releases(new) if release not in known)
