"""Calls a package's functions, and stores what they return or raise."""

import inspect
import pickle
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from codedag_lint.ops import _selfcheck

Calls = Iterator[tuple[str, Callable[[], object]]]

_SEEDS = 3


def albumentations_calls() -> Calls:
    import albumentations
    import cv2

    rng = np.random.default_rng(0)
    photo = cv2.resize(rng.integers(0, 256, (24, 32, 3), np.uint8), (128, 96))
    mask = cv2.resize(rng.integers(0, 4, (6, 8), np.uint8), (128, 96), interpolation=0)
    images = {"uint8": photo, "float32": photo / np.float32(255), "grey": photo[..., 0]}
    required = {"height": 48, "width": 64, "size": (48, 64), "min_max_height": (40, 60)}
    required |= {"max_size": 48, "px": 4, "x_max": 64, "y_max": 48}
    required |= {"num_grid_xy": (3, 3), "magnitude": 4}

    def apply(kind: type, image: np.ndarray, seed: int) -> object:
        parameters = inspect.signature(kind).parameters
        step = kind(p=1, **{name: value for name, value in required.items() if name in parameters})
        given = {"image": image.copy(), "mask": mask.copy()}
        return albumentations.Compose([step], seed=seed)(**given), given

    for name, kind in sorted(vars(albumentations).items()):
        if isinstance(kind, type) and issubclass(kind, albumentations.BasicTransform):
            for label, image in images.items():
                for seed in range(_SEEDS):
                    yield f"{name}({label}, seed {seed})", partial(apply, kind, image, seed)


def librosa_calls() -> Calls:
    import librosa

    rate = 22050
    noise = np.random.default_rng(0).normal(0, 0.05, rate)
    wave = (librosa.chirp(fmin=110, fmax=4000, sr=rate, duration=1) + noise).astype(np.float32)
    spectrum = librosa.stft(wave)
    power = np.abs(spectrum) ** 2
    required = {
        "y": wave, "S": power, "D": spectrum, "stft_matrix": spectrum, "data": power[:40],
        "M": power[:64], "mfcc": np.log(power[:13]), "S_db": np.log(power), "rate": 1.25,
        "n_steps": 2, "sr": rate, "orig_sr": rate, "target_sr": 16000, "fmin": 110, "fmax": 880,
    }  # fmt: skip
    briefly = {"n_iter": 2, "random_state": 0}
    for module in (librosa.core, librosa.effects, librosa.feature, librosa.onset):
        for name in module.__all__:
            function = getattr(module, name)
            parameters = inspect.signature(function).parameters if callable(function) else {}
            needed = [each.name for each in parameters.values() if each.default is each.empty]
            needed = [each for each in needed if each != "kwargs"] + ["y"] * ("y" in parameters)
            if needed and set(needed) <= required.keys():
                given = {each: required[each] for each in needed}
                given |= {each: briefly[each] for each in briefly if each in parameters}
                yield f"{module.__name__}.{name}", partial(function, **given)


CALLS = {"albumentations": albumentations_calls, "librosa": librosa_calls}


def difference(old: object, new: object) -> str:
    """Empty if integers are equal, and floats are within 1e-5 of their peak."""
    if type(old) is not type(new):
        return f"{old!r:.80} became {new!r:.80}"
    if isinstance(old, dict):
        return difference(list(old.items()), list(new.items()))
    if isinstance(old, list | tuple):
        found = map(difference, old, new) if len(old) == len(new) else ["another length"]
        return next(filter(None, found), "")
    old, new = np.asarray(old), np.asarray(new)
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return f"{old.dtype} {old.shape} became {new.dtype} {new.shape}"
    if old.dtype.kind not in "fc":
        return "" if np.array_equal(old, new) else f"{np.mean(old != new):.2%} of the values differ"
    peak = np.abs(old[np.isfinite(old)]).max(initial=0)
    if np.allclose(old, new, rtol=0, atol=1e-5 * peak, equal_nan=True):
        return ""
    return f"off by {np.nanmax(np.abs(old - new)) / peak:.1e} of the peak"


def outcome(call: Callable[[], object]) -> object:
    random.seed(0)
    np.random.seed(0)
    try:
        return call()
    except Exception as error:
        return type(error)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The self-check would hide a wrong kernel.
    _selfcheck.enabled = False
    results = {name: outcome(call) for name, call in CALLS[sys.argv[1]]()}
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
