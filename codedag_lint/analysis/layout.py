"""Where a file stands in its project, and where its imports are looked for."""

import sys
from dataclasses import dataclass
from pathlib import Path

#: The rules know these by their public names, so their source is never followed.
LIBRARIES = frozenset({
    "PIL", "accelerate", "codedag_lint", "cupy", "cv2", "deepspeed", "imageio",
    "librosa", "lightning", "numba", "numpy", "pytorch_lightning", "scipy", "skimage",
    "soundfile", "torch", "torchaudio", "torchmetrics", "torchvision",
}) | sys.stdlib_module_names  # fmt: skip


@dataclass(eq=False)
class Layout:
    """There is one for each folder."""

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
