"""Guesses from a script's text: what every rank will import, and whether it starts processes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from codedag_lint.simulator import internals
from codedag_lint.tracing.scripts import Script

_MAX_FILES = 200
_IMPORT = re.compile(r"^[ \t]*(?:from|import) +(\w+(?:\.\w+)*)", re.MULTILINE)
#: Other libraries may read the rank's variables, or ask for its GPUs, as they are imported.
_SHARED = ("torch", "torchvision")
_LAUNCHES = re.compile(r"spawn|start_processes|Process\(|Pool")
_TRAINS = re.compile(r"optim|parallel|fsdp|compile|[Tt]rain")


def _sources(script: Script) -> Iterator[str]:
    """Of the script, and of the modules beside it that it plainly imports."""
    home = Path.cwd() if script.is_module else Path(script.name).resolve().parent

    def files(module: str) -> list[Path]:
        path = home.joinpath(*module.split("."))
        return [path.with_suffix(".py"), path / "__init__.py", path / "__main__.py"]

    found = files(script.name) if script.is_module else [Path(script.name)]
    for path in found:
        with suppress(OSError):
            yield (text := path.read_text("utf-8", "replace"))
            named = {file for name in _IMPORT.findall(text) for file in files(name)}
            found += sorted(filter(Path.is_file, named - set(found)))[: _MAX_FILES - len(found)]


def may_launch(script: Script) -> bool:
    return any(map(_LAUNCHES.search, _sources(script)))


def preload(script: Script) -> None:
    """What is imported before the fork is imported once, and shared."""
    text = "\n".join(_sources(script))
    names = [name for name in _IMPORT.findall(text) if name.partition(".")[0] in _SHARED]
    for name in dict.fromkeys([*names, *([internals.COMPILER] if _TRAINS.search(text) else [])]):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            import_module(name)  # If it fails, it does so again in the ranks, on the user's line.
