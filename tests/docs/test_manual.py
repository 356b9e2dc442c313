"""The manual's links lead somewhere, and its commands and examples work."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from codedag_lint.cli.parser import parse_arguments

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("rules/**/*.md")]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    return [text for language, text in _BLOCK.findall(page.read_text()) if language in languages]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def commands(page):
    """The arguments of each, without a redirection."""
    text = "".join(blocks(page, "sh", "console"))
    lines = re.findall(r"^(?:\$ )?codedag-lint ([^<|\n]*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        text = re.sub(r"`[^`]*`", "", prose(page))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_command_is_understood():
    shown = [words for page in PAGES for words in commands(page)]
    assert len(shown) > 20
    for words in shown:
        parse_arguments(words)  # Raises for a flag that is unknown or out of place.


def test_the_commands_of_the_readme(tmp_path):
    for name in ("examples", "src"):
        shutil.copytree(ROOT / "examples", tmp_path / name)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CODEDAG_")}
    results = [
        subprocess.run(
            [sys.executable, "-m", "codedag_lint", *words],
            cwd=tmp_path,
            env=environment | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
        for words in commands(ROOT / "README.md")
    ]
    codes = [each.returncode for each in results]
    assert codes == [1, 0, 0, 0, 0, 0, 0, 1], [each.stderr for each in results]
    assert blocks(ROOT / "README.md", "text")[1].strip() in results[-1].stdout


@pytest.mark.parametrize(
    ("page", "name"), [("graphs.md", "dag"), ("optimizer.md", "migrator")], ids=str
)
def test_the_python_examples(page, name, tree):
    tree({})
    names = {}
    exec(blocks(ROOT / "docs" / page, "python")[0], names)
    assert names[name]
