"""Arrays on disk, named after their content, up to a limit that all processes share."""

import os
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.values import Part

#: A value of up to so many bytes is its own digest, after this mark, and needs no file.
_INLINE_BYTES = 32
_INLINE = "="
_BLOCK = 4096
#: It grows by a byte for each block that is asked for. Appending is atomic, so it needs no lock.
_LEDGER = "ledger"


class Stored(NamedTuple):
    """It is equal to that of any array with the same bits."""

    digest: str
    shape: tuple[int, ...]
    dtype: str
    #: NumPy's code for the type that holds it.
    code: str
    size: int

    @classmethod
    def read(cls, row: Sequence[Any]) -> "Stored":
        digest, shape, dtype, code, size = row
        return cls(digest, tuple(shape), dtype, code, size)


def blocks(size: int) -> int:
    """The bytes that a file of this size takes."""
    return -(-size // _BLOCK) * _BLOCK


def claim(folder: str, size: int, limit: int) -> bool:
    """Whether a file of this size keeps the folder within its limit. Raises OSError."""
    count, most = blocks(size) // _BLOCK, limit // (_BLOCK + 1)
    with open(os.path.join(folder, _LEDGER), "ab", buffering=0) as ledger:
        if ledger.tell() + count > most:
            return False
        ledger.write(bytes(count))
        return ledger.tell() <= most


class Store(NamedTuple):
    folder: str
    limit: int
    #: The digests of the golden run. An array that it has too need not be written.
    known: frozenset[str] = frozenset()
    #: If given, only these digests are written, and the limit does not apply.
    wanted: frozenset[str] | None = None

    def _path(self, stored: Stored) -> str:
        return os.path.join(self.folder, stored.digest)

    def has(self, stored: Stored) -> bool:
        return stored.digest.startswith(_INLINE) or os.path.exists(self._path(stored))

    def put(self, part: Part) -> Stored:
        """Describes the array, and writes it if there is room. Raises OSError."""
        import numpy as np

        array = part.array
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        is_small = data.nbytes <= _INLINE_BYTES
        digest = _INLINE + data.hex() if is_small else sha256(data).hexdigest()[:32]
        stored = Stored(digest, array.shape, part.dtype, array.dtype.str, data.nbytes)
        if not self.has(stored) and self._admits(stored):
            path = self._path(stored)
            with open(partial := f"{path}.{os.urandom(6).hex()}", "wb") as file:
                file.write(data)
            os.replace(partial, path)
        return stored

    def _admits(self, stored: Stored) -> bool:
        if self.wanted is not None:
            return stored.digest in self.wanted
        return stored.digest not in self.known and claim(self.folder, stored.size, self.limit)

    def get(self, stored: Stored) -> Part | None:
        """Raises VerifyError."""
        import numpy as np

        data: Any
        if stored.digest.startswith(_INLINE):
            data = bytes.fromhex(stored.digest.removeprefix(_INLINE))
        elif not os.path.exists(path := self._path(stored)):
            return None
        elif os.path.getsize(path) != stored.size:
            raise VerifyError(f"The recorded array {path} is truncated.")
        else:
            data = np.memmap(path, np.uint8, "r")
        return Part(np.ndarray(stored.shape, np.dtype(stored.code), data), stored.dtype)
