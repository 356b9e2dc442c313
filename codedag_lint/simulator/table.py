"""The contents of a key-value store."""

from collections import defaultdict, deque
from collections.abc import Sequence


class NotYet(Exception):
    """The method has to wait for the key that this holds. Nothing has changed."""


class Table:
    """The methods are those of `torch.distributed.Store`."""

    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}
        self._queues: defaultdict[str, deque[bytes]] = defaultdict(deque)

    def set(self, key: str, value: bytes) -> None:
        self._values[key] = value

    def get(self, key: str) -> bytes:
        if key not in self._values:
            raise NotYet(key)
        return self._values[key]

    def add(self, key: str, amount: int) -> int:
        total = int(self._values.get(key, 0)) + amount
        self._values[key] = str(total).encode()
        return total

    def append(self, key: str, value: bytes) -> None:
        self._values[key] = self._values.get(key, b"") + value

    def compare_set(self, key: str, expected: bytes, desired: bytes) -> bytes:
        if self._values.get(key, b"") == expected:
            self._values[key] = desired
        return self._values.get(key, expected)

    def check(self, keys: Sequence[str]) -> bool:
        return all(key in self._values or self.queue_len(key) for key in keys)

    def wait(self, keys: Sequence[str]) -> None:
        for key in keys:
            if not self.check([key]):
                raise NotYet(key)

    def delete_key(self, key: str) -> bool:
        return self._values.pop(key, None) is not None

    def list_keys(self) -> list[str]:
        return list(self._values)

    def queue_push(self, key: str, value: bytes) -> None:
        self._queues[key].append(value)

    def queue_pop(self, key: str, block: bool) -> bytes | None:
        if block and not self._queues[key]:
            raise NotYet(key)
        return self._queues[key].popleft() if self._queues[key] else None

    def queue_len(self, key: str) -> int:
        return len(self._queues[key])
