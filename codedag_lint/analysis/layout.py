"""Where a file stands in its project, and where its imports are looked for."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

#: The rules know these by their public names, so their source is never followed.
LIBRARIES = frozenset({
    "PIL", "accelerate", "codedag_lint", "cupy", "cv2", "deepspeed", "imageio",
    "librosa", "lightning", "numba", "numpy", "pytorch_lightning", "scipy", "skimage",
    "soundfile", "torch", "torchaudio", "torchmetrics", "torchvision",
}) | sys.stdlib_module_names  # fmt: skip
_ROOT_MARKERS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
_INSTALL_FOLDERS = ("site-packages", "dist-packages")


class Layout(NamedTuple):
    #: The dotted name of the folder's package, in parts. Empty for a folder of scripts.
    package: tuple[str, ...]
    #: The folder that Python puts on its path: the script's own, or the one above the package.
    base: Path
    #: The top of the project, under which callers are looked for.
    root: Path
    #: Where an absolute import may be found, nearest first.
    import_roots: tuple[Path, ...]
    #: In site-packages, where the neighbours are other projects.
    installed: bool


def is_project_root(folder: Path, search_paths: Sequence[Path]) -> bool:
    """Whether everything under the folder can be taken for one project."""
    if folder in (folder.parent, Path.home()):
        return False
    return folder in search_paths or _marked(folder) or folder == Path.cwd()


def _marked(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _ROOT_MARKERS)


def layout_of(folder: Path, search_paths: Sequence[Path]) -> Layout:
    base = folder
    while (base / "__init__.py").is_file() and base.name.isidentifier():
        base = base.parent
    package = folder.relative_to(base).parts
    chain = [folder, *folder.parents]
    for above in chain:
        if above.name in _INSTALL_FOLDERS:
            package = folder.relative_to(above).parts
            return Layout(package, above, above.joinpath(*package[:1]), (above,), installed=True)
    roots = [above for above in chain if is_project_root(above, search_paths)]
    root = next((above for above in roots if _marked(above)), roots[0] if roots else base)
    between = chain[: chain.index(root) + 1]
    import_roots = dict.fromkeys([base, root, root / "src", *search_paths, *between])
    return Layout(package, base, root, tuple(import_roots), installed=False)
