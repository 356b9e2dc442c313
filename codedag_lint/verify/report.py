"""What `--verify` and `--compare` have found."""

import os
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from codedag_lint.reporting.report import shown_path
from codedag_lint.verify.collecting import file_stem
from codedag_lint.verify.difference import Difference
from codedag_lint.verify.values import Part

_VERSION = 1
_MAX_PICTURES = 8


def shown(filename: str | Path) -> str:
    return shown_path(Path(filename), Path(os.path.realpath(Path.cwd())))


def entry(name: str, filename: str | None, row: int | None, found: Difference) -> dict[str, Any]:
    """An item of `divergences` or `amplifiers`."""
    return {"name": name, "filename": filename and shown(filename), "row": row, **asdict(found)}


@dataclass
class Report:
    #: The folder for pictures.
    out: Path
    match: bool = True
    rounds: int = 0
    divergences: list[dict[str, Any]] = field(default_factory=list)
    amplifiers: list[dict[str, Any]] = field(default_factory=list)
    #: What went wrong with the runs themselves, each with a `kind` and a `message`.
    problems: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: The keys that only one of the modes has.
    details: dict[str, Any] = field(default_factory=dict)
    pictures: int = 0

    def as_dict(self) -> dict[str, Any]:
        keys = ("match", "rounds", "divergences", "amplifiers", "problems", "warnings")
        return {"version": _VERSION, **{key: getattr(self, key) for key in keys}, **self.details}

    def draw(self, name: str, golden: Part, actual: Part) -> str | None:
        """Saves a picture of the difference, if the arrays make one, and returns its path."""
        from codedag_lint.reporting.verification_picture import difference_picture

        is_due = self.pictures < _MAX_PICTURES
        picture = difference_picture(golden.array, actual.array) if is_due else None
        if picture is None:
            return None
        # Named after its content, it never takes the place of another file.
        path = self.out / f"difference-{file_stem(name)}-{sha256(picture).hexdigest()[:8]}.png"
        self.pictures += 1
        try:
            self.out.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture)
        except OSError as error:
            self.warnings.append(f"Cannot save a picture in {self.out}: {error.strerror}.")
            self.pictures = _MAX_PICTURES
            return None
        return shown(path)
