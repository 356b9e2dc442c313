"""The files that run in one process with a given file."""

from collections.abc import Iterable

from codedag_lint.analysis.calls import modules_mentioning
from codedag_lint.analysis.exports import imports
from codedag_lint.analysis.project import Module

_MAX_OPENED = 40


def importers(module: Module) -> list[Module]:
    """The files that name this one and import it."""
    stem = module.path.parent.name if module.path.stem == "__init__" else module.path.stem
    return [other for other in modules_mentioning(module, stem) if imports(other, module)]


def relatives_mentioning(modules: Iterable[Module], word: str) -> list[Module] | None:
    """The files with `word` in the programs that these are part of. None if there are too many."""
    own = list(dict.fromkeys(modules))
    home = own[0]
    found = [module for module in own if word in module.source.text]
    paths = home.mentioning(word) - {module.path for module in own}
    if not paths:
        return found
    entries = list(dict.fromkeys([*own, *(other for each in own for other in importers(each))]))
    if len(paths) > _MAX_OPENED:
        return None
    for other in filter(None, map(home.open, sorted(paths))):
        if any(imports(other, each) for each in own) or any(imports(e, other) for e in entries):
            found.append(other)
    return found
