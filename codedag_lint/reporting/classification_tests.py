"""Assembles the pytest file of `--emit-tests` from the templates in the rule book.

Only names from the table reach the file, never text that a user supplied.
"""

import ast
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.distributed import ROOT, Api, lookup

_TEMPLATES = ("collectives.py", "functional.py", "control.py", "training.py")
#: The harness imports torch.distributed under these names.
_ALIASES = {f"{ROOT}._functional_collectives": "funcol", f"{ROOT}.nn.functional": "dist_nn"}
_MAIN = 'if __name__ == "__main__":'


class GlooTests(NamedTuple):
    text: str
    covered: list[str]
    #: For each API without a test, the reason, as a clause.
    left_out: dict[str, str]


def _read(name: str) -> str:
    return (rule_book() / "distributed" / "gloo" / name).read_text(encoding="utf-8")


def _full(name: str) -> str:
    return name if name.startswith("torch.") else f"{ROOT}.{name}"


@cache
def _bodies() -> dict[str, str]:
    bodies: dict[str, str] = {}
    for text in map(_read, _TEMPLATES):
        lines = text.splitlines(keepends=True)
        for node in ast.parse(text).body:
            match node:
                case ast.FunctionDef(decorator_list=[ast.Call(ast.Name("covers"), covered)]):
                    body = "".join(lines[node.lineno : node.end_lineno])
                    bodies |= {_full(ast.literal_eval(name)): body for name in covered}
    return bodies


@cache
def _unsupported() -> dict[str, str]:
    rows = (line.split("\t") for line in _read("unsupported.tsv").splitlines()[1:])
    return {_full(name): reason for name, reason in rows}


def _obstacle(api: Api | None, version: str) -> str:
    if api is None:
        return "there is no template for it"
    release = tuple(map(int, version.split("."))) if version else None
    if api.status == "removed":
        when = f" in {'.'.join(map(str, api.removed))}" if api.removed else ""
        return f"torch removed it{when}"
    if release and api.added and release < api.added:
        return f"torch {version} does not have it"
    if api.name in _bodies():
        return ""
    return _unsupported().get(api.name, "there is no template for it")


def _test(api: str) -> str:
    module, _, name = api.rpartition(".")
    spelled = f"{_ALIASES[module]}.{name}" if module in _ALIASES else api.replace(ROOT, "dist")
    title = re.sub(r"^(dist|torch)\.", "", spelled).replace(".", "_")
    body = re.sub(r"\bapi\b", spelled, _bodies()[api])
    return f"@on_two_ranks\ndef test_{title}(rank):\n{body}\n\n"


def gloo_tests(apis: Iterable[str], torch_version: str) -> GlooTests:
    """`torch_version` is like `2.14`, or empty if it is not known."""
    reasons = {api: _obstacle(lookup(api), torch_version) for api in sorted(apis)}
    covered = [api for api, reason in reasons.items() if not reason]
    head, tail = _read("harness.py").split(_MAIN)
    text = "".join([head, *map(_test, covered), _MAIN, tail])
    return GlooTests(text, covered, {api: reason for api, reason in reasons.items() if reason})
