"""Finds the rules whose patterns hold text that one release prints and the next does not."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

# A class, a group's opening, an optional character, or another operator.
OPERATOR = re.compile(r"\[(?:\\.|[^\]])*\]|\(\?(?:P?<\w+>|[a-z]*[:)])|\\[A-Za-z]|\\?.[?*]|\{[\d,]*\}|(?<!\\)[()|.+*?^$]")
EXCEPTION = re.compile(r"^\w*(?:Error|Exception): ")
# Python joins string literals that follow each other.
JOINT = re.compile(r"""["']\s*\\?\n\s*(?:\+\s*)?[fr]?["']""")
SHORTEST_PHRASE = 14


class Phrase(NamedTuple):
    owner: str
    text: str


def phrases_of(pattern: str) -> list[str]:
    """Its stretches of fixed text that are long enough to be one message's own."""
    marked = OPERATOR.sub("\0", re.sub(r"\\([\[\]?*])", "\0", pattern))
    stretches = (EXCEPTION.sub("", re.sub(r"\\(.)", r"\1", text)).strip() for text in marked.split("\0"))
    return [text for text in stretches if len(text) >= SHORTEST_PHRASE and " " in text]


def is_vllms(entry: dict[str, Any], file: Path) -> bool:
    """vLLM's source also quotes other programs' errors, and they do not go when it stops."""
    if "source" in entry:
        return "vllm/" in entry["source"] or ("vllm" in file.parts[-3:-1] and "Python" not in entry["source"])
    return file.parent.name not in ("huggingface", "nim", "platform", "pytorch", "sglang")


def of_rules(folder: Path) -> Iterator[Phrase]:
    for file in sorted(folder.rglob("*.toml")):
        tables = {} if file.parent.name == "tables" else tomllib.loads(file.read_text())
        for sort in ("rule", "fact", "marker"):
            for entry in tables.get(sort, []):
                if not is_vllms(entry, file):
                    continue
                owner = f"`{entry['id']}`" if "id" in entry else f"a {sort} of `{file.relative_to(folder)}`"
                yield from (Phrase(owner, text) for pattern in entry.get("match", []) for text in phrases_of(pattern))


def printable(modules: Iterable[str]) -> str:
    """The distinct lines that may hold a message."""
    lines = {line for text in modules for line in JOINT.sub("", text).splitlines() if '"' in line or "'" in line}
    return "\n".join(line.strip() for line in lines if line.count(" ") - len(line) + len(line.lstrip()) > 0)


def lost(phrases: list[Phrase], before: str, after: str) -> list[str]:
    """A Markdown item for each rule, fact or marker that has lost a phrase."""
    gone = [phrase for phrase in dict.fromkeys(phrases) if phrase.text not in after and phrase.text in before]
    items = []
    for owner in dict.fromkeys(phrase.owner for phrase in gone):
        texts = "; ".join(f"``{phrase.text}``" for phrase in gone if phrase.owner == owner)
        is_left = any(phrase.text in after for phrase in phrases if phrase.owner == owner)
        items.append(f"- {owner}: {texts}{'' if is_left else ' (nothing of it is left)'}")
    return items
