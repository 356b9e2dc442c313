"""What to tell a user whose install lacks an extra."""

import os
import shutil
import sys
from importlib.util import find_spec

from codedag_lint.devices.shell import shell_command

_PROJECT = "codedag-lint"
_CHECKOUT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_EXTRAS = {
    "runtime": ("graphviz", "networkx", "numpy", "psutil", "pygraphviz", "torch"),
    "vision": ("cv2", "kornia", "PIL", "torchvision"),
    "audio": ("librosa", "scipy", "soxr", "torchaudio"),
}
_EXTRA_OF = {library: extra for extra, libraries in _EXTRAS.items() for library in libraries}
_OTHER_OPENCVS = ("opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless")


def _installer(package: str) -> str | None:
    """The tool that installed it, or None if it is not installed."""
    from importlib import metadata

    try:
        return (metadata.distribution(package).read_text("INSTALLER") or "").strip()
    except metadata.PackageNotFoundError:
        return None


def _pip() -> list[str]:
    """It names this interpreter, since the shell's `pip` may be that of another environment."""
    python = "python" if shutil.which("python") == sys.executable else sys.executable
    if find_spec("pip"):
        return [python, "-m", "pip", "install"]
    if _installer(_PROJECT) == "uv":
        return ["uv", "pip", "install", "--python", sys.executable]
    return ["pip", "--python", sys.executable, "install"]


def _requirement(library: str) -> str:
    extra = _EXTRA_OF[library]
    # The extra's OpenCV would overwrite the files of the user's.
    if extra == "vision" and any(_installer(each) is not None for each in _OTHER_OPENCVS):
        return {"PIL": "pillow"}.get(library, library)
    if _installer(_PROJECT) is None:
        return shell_command(["--editable", f"{_CHECKOUT}[{extra}]"])
    # No index has the project. Installers read the extra from the installed copy, whether that
    # came from a wheel, a clone or a git URL, and leave the copy as it is.
    return f'"{_PROJECT}[{extra}]"'


def how_to_install(library: str | None) -> str:
    """A sentence with a space before it, or nothing for an import name that no extra provides."""
    if library not in _EXTRA_OF:
        return ""
    return f" Run `{shell_command(_pip())} {_requirement(library)}`."


def remedy(error: BaseException) -> str:
    """The same for a failed import. It is nothing if the library is there, but broken."""
    return how_to_install(error.name) if isinstance(error, ModuleNotFoundError) else ""
