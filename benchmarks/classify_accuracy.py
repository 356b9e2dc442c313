"""How often `--classify` agrees with the table when it may not use the table.

    python benchmarks/classify_accuracy.py [--torch-source DIR]

It takes each row of the table that is a function written in Python in that torch, and scores the
ways of answering without the row. It reads torch's source and never imports it.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from codedag_lint.analysis.distributed.effects import Reader
from codedag_lint.analysis.distributed.torch_source import (
    TorchSource,
    installed_package,
    package_in,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import Answer, Api, Kind, apis, by_name, by_table, lookup

Method = Callable[[Api, list[Scope]], Kind | None]

_KEYWORDS = re.compile(r"ReduceOp|SUM|MAX|MIN|PRODUCT|AVG|reduce|op=")


def python_functions(torch: TorchSource) -> dict[Api, list[Scope]]:
    found = {}
    for api in apis().values():
        definitions = [each for each in torch.find(api.name) if isinstance(each, Scope)]
        if definitions and api.form in ("function", "autograd-plumbing"):
            found[api] = definitions
    return found


def methods(hidden: set[Api]) -> dict[str, Method]:
    def native_rows(name: str) -> Answer | None:
        return None if lookup(name) in hidden else by_table(name)

    reader = Reader(native_rows)

    def source(api: Api, definitions: list[Scope]) -> Kind | None:
        answer = reader.read(api.name, definitions)
        return answer.kind if answer else None

    def with_other_rows(api: Api, definitions: list[Scope]) -> Kind:
        others = Reader(lambda name: None if lookup(name) is api else by_table(name))
        return (others.read(api.name, definitions) or by_name(api.name)).kind

    def whole_file(api: Api, definitions: list[Scope]) -> Kind:
        found = _KEYWORDS.search(definitions[0].module.source.text)
        return Kind.REDUCTION if found else Kind.CONTROL

    return {
        "source alone": source,
        "all but its own row": with_other_rows,
        "name alone": lambda api, found: by_name(api.name).kind,
        "keywords in the whole file": whole_file,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-source", type=Path, metavar="DIR")
    folder = parser.parse_args().torch_source
    package = package_in(folder) if folder else installed_package()
    if package is None:
        parser.error("found no torch to read")
    torch = TorchSource(package)
    functions = python_functions(torch)
    print(f"torch {torch.version}: {len(functions)} functions")
    print(f"{'method':28}{'answer':>8}{'class':>8}")
    misses = []
    for title, method in methods(set(functions)).items():
        kinds = {api: method(api, definitions) for api, definitions in functions.items()}
        answers = sum(
            kind is not None and (kind is Kind.REDUCTION) == (api.kind is Kind.REDUCTION)
            for api, kind in kinds.items()
        )
        wrong = [(api, kind) for api, kind in kinds.items() if kind is not api.kind]
        print(f"{title:28}{answers:8}{len(kinds) - len(wrong):8}")
        if title == "source alone":
            misses = wrong
    for api, kind in misses:
        print(f"miss: {api.name} is {api.kind}, and its source gives {kind or 'no answer'}")


if __name__ == "__main__":
    main()
