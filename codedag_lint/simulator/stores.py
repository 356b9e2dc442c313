"""A stand-in for `TCPStore` that opens no socket. The host keeps the keys, and sees who waits."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, ClassVar

import torch.distributed as dist

from codedag_lint.simulator.link import Link
from codedag_lint.simulator.sites import here

_ANY_PORT = 29400


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)


class TCPStore(dist.Store):  # type: ignore[name-defined,misc]
    link: ClassVar[Link]
    #: C++ may hold a store that Python has let go of, and would then find no methods.
    _all: ClassVar[list["TCPStore"]] = []

    def __init__(self, host_name: str, port: int = 0, *_others: Any, **_options: Any) -> None:
        super().__init__()
        self.host, self.port = host_name, port or _ANY_PORT + len(self._all)
        self._all.append(self)

    def _do(self, method: str, *arguments: object, soft: bool = False) -> Any:
        # One machine has many names, so the port alone tells the stores apart.
        number = self.link.ask(str(self.port), method, *arguments)
        site = here()._replace(api=f"Store.{method}")
        results = self.link.wait(number, site, soft=soft).results
        if not results:
            raise dist.DistStoreError(f"wait timeout, keys: {arguments[0]}")
        if isinstance(results[0].data, ValueError):
            raise dist.DistStoreError(f"`{method}` failed: {results[0].data}")
        return results[0].data

    def set(self, key: str, value: str | bytes) -> None:
        self._do("set", key, _bytes(value))

    def get(self, key: str) -> Any:
        return self._do("get", key)

    def add(self, key: str, value: int) -> Any:
        return self._do("add", key, value)

    def append(self, key: str, value: str | bytes) -> None:
        self._do("append", key, _bytes(value))

    def compare_set(self, key: str, expected_value: str | bytes, desired_value: str | bytes) -> Any:
        return self._do("compare_set", key, _bytes(expected_value), _bytes(desired_value))

    def check(self, keys: Sequence[str]) -> Any:
        return self._do("check", list(keys))

    def wait(self, keys: Sequence[str], timeout: timedelta | None = None) -> None:
        self._do("wait", list(keys), soft=timeout is not None and here().direct)

    def delete_key(self, key: str) -> Any:
        return self._do("delete_key", key)

    def list_keys(self) -> Any:
        return self._do("list_keys")

    def num_keys(self) -> int:
        return len(self.list_keys())

    def multi_get(self, keys: Sequence[str]) -> list[bytes]:
        return [self.get(key) for key in keys]

    def multi_set(self, keys: Sequence[str], values: Sequence[str | bytes]) -> None:
        for key, value in zip(keys, values, strict=True):
            self.set(key, value)

    def queue_push(self, key: str, value: str | bytes) -> None:
        self._do("queue_push", key, _bytes(value))

    def queue_pop(self, key: str, block: bool = True) -> Any:
        value = self._do("queue_pop", key, block)
        if value is None:
            raise dist.QueueEmptyError("queue is empty")
        return value

    def queue_len(self, key: str) -> Any:
        return self._do("queue_len", key)

    def has_extended_api(self) -> bool:
        return True

    def clone(self) -> "TCPStore":
        return self
