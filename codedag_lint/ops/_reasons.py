"""Why the original ran in place of a kernel. These strings are the keys under `reasons`."""

OFF = "off"
NO_TORCH = "no torch"
NO_KORNIA = "no kornia"
NO_TORCHAUDIO = "no torchaudio"
NO_ACCELERATOR = "no accelerator"
BAD_DEVICE = "unusable device"
WORKER = "DataLoader worker"
FORKED = "forked process"
UNCHOSEN = "device not chosen"
RECORDED = "torch is recording"
BATCHED = "left to the batch"
NOT_DEFERRED = "nothing deferred"
ON_HOST = "finished on the host"
PATCHED = "patched function"
NOT_KEPT = "result not kept"
TOO_SMALL = "too small"
NOT_AN_ARRAY = "not a plain array"
FILE = "straight from a file"
DTYPE = "unsupported dtype"
SHAPE = "unsupported shape"
ARGUMENTS = "unsupported arguments"
VALUES = "unsupported values"
BUILD = "unsupported library build"
HOST_ALIAS = "aliases a host array"
NOT_EXACT = "not exact"
APPROXIMATE = "only approximate"
MISMATCH = "self-check mismatch"
OUT_OF_MEMORY = "out of memory"
DEVICE_ERROR = "device error"


class Declined(Exception):
    """The original must run. Nothing that the caller can see has been changed."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def of_error(error: Exception, otherwise: str = DEVICE_ERROR) -> str:
    """The reason to count for a failure on a device."""
    is_named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return OUT_OF_MEMORY if is_named or OUT_OF_MEMORY in str(error) else otherwise


def require(condition: object, reason: str = ARGUMENTS) -> None:
    if not condition:
        raise Declined(reason)
