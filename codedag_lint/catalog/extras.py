"""What to tell a user whose install lacks an extra."""

_EXTRAS = {
    "runtime": ("numpy", "torch"),
    "vision": ("cv2", "kornia", "PIL", "torchvision"),
    "audio": ("librosa", "torchaudio"),
}


def how_to_install(library: str) -> str:
    """For a library's import name."""
    # pip reads the extra from the installed copy: this holds after a wheel, a clone or a git URL.
    extras = (f'"codedag-lint[{name}]"' for name, holds in _EXTRAS.items() if library in holds)
    return f"Run `pip install {next(extras, library)}`."


INSTALL_RUNTIME = how_to_install("torch")
