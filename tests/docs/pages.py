"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    return [block for language, block in _BLOCK.findall(text) if language in languages]


def prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def commands(page):
    """Each command, with the lines of output that the page shows under it."""
    found = []
    for block in blocks(page, "sh", "console"):
        prompted = block.startswith("$ ")
        for line in block.replace("\\\n", "").splitlines():
            if prompted and not line.startswith("$ "):
                found[-1][1].append(line)
            else:
                found.append((line.removeprefix("$ "), []))
    return found
