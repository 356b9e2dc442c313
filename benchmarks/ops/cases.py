"""One realistic call for each operation.

A row's `takes` chooses the input, and its `inputs` how many there are. The tables here hold only
what a row cannot say: the other arguments.
"""

import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFilter

from codedag_lint.catalog.operations import operations
from codedag_lint.ops._namespaces import CLASSES

SIZE, RATE = (224, 224), 22050
AFFINE = cv2.getRotationMatrix2D((112, 112), 15, 1.1)
PERSPECTIVE = np.vstack([AFFINE, [2e-4, 1e-4, 1]])
SHARPEN = np.float32([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
_SQUARE, _BELL = np.ones((3, 3), np.uint8), cv2.getGaussianKernel(7, 1.5)
_MIXER = np.float32([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])
_SHAPE = (*SIZE, 3)
#: Stands for the item, where it is not the first argument.
ITEM = object()

#: The arguments after the item, by the source's last name or by the whole. A dict is keywords.
_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "cv2.resize": (SIZE,),
    "cv2.flip": (1,),
    "cv2.rotate": (cv2.ROTATE_90_CLOCKWISE,),
    "cv2.split": (),
    "cvtColor": (cv2.COLOR_RGB2HSV,),
    "GaussianBlur": ((5, 5), 0),
    "blur": ((5, 5),),
    "boxFilter": (-1, (5, 5)),
    "medianBlur": (3,),
    "bilateralFilter": (5, 75, 75),
    "filter2D": (-1, SHARPEN),
    "sepFilter2D": (-1, _BELL, _BELL),
    "Sobel": (cv2.CV_32F, 1, 0),
    "Scharr": (cv2.CV_32F, 1, 0),
    "Laplacian": (cv2.CV_32F,),
    "Canny": (50, 150),
    "threshold": (127, 255, cv2.THRESH_BINARY),
    "adaptiveThreshold": (255, cv2.ADAPTIVE_THRESH_GAUSSIAN_C, cv2.THRESH_BINARY, 11, 2),
    "copyMakeBorder": (8, 8, 8, 8, cv2.BORDER_REFLECT),
    "LUT": (np.uint8(255 * np.linspace(0, 1, 256) ** 0.8),),
    "dilate": (_SQUARE,),
    "erode": (_SQUARE,),
    "morphologyEx": (cv2.MORPH_OPEN, _SQUARE),
    "warpAffine": (AFFINE, SIZE),
    "warpPerspective": (PERSPECTIVE, SIZE),
    "remap": (*np.indices(SIZE, np.float32)[::-1] * np.float32(1.07), cv2.INTER_LINEAR),
    "inRange": ((20, 50, 50), (180, 255, 255)),
    "convertScaleAbs": (None, 1.2, 10),
    "normalize": (None, 0, 255, cv2.NORM_MINMAX),
    "cv2.CLAHE.apply": (cv2.createCLAHE(2.0), ITEM),
    "PIL.Image.Image.resize": (SIZE,),
    "PIL.Image.Image.crop": ((8, 8, 120, 120),),
    "PIL.Image.Image.rotate": (15,),
    "PIL.Image.Image.transpose": (Image.Transpose.FLIP_LEFT_RIGHT,),
    "PIL.ImageOps.crop": (8,),
    "reduce": (2,),
    "convert": ("L",),
    "filter": (ImageFilter.GaussianBlur(2),),
    "expand": (8,),
    "scale": (0.75,),
    "posterize": (4,),
    **dict.fromkeys(("contain", "cover", "fit"), (SIZE,)),
    **dict.fromkeys(("melspectrogram", "mfcc", "rms"), ({"y": ITEM},)),
    "resample": ({"orig_sr": RATE, "target_sr": 16000},),
    "time_stretch": ({"rate": 1.1},),
    "pitch_shift": ({"sr": RATE, "n_steps": 2},),
    **dict.fromkeys(("zeros", "ones", "empty"), (_SHAPE, np.float32)),
    **dict.fromkeys(("rand", "randn"), _SHAPE),
    **dict.fromkeys(("uniform", "normal", "randint"), (0, 255, _SHAPE)),
    "choice": (256, _SHAPE),
    "full": (_SHAPE, 0.5),
    "full_like": (0.5,),
    "eye": (512,),
    "arange": (RATE * 3,),
    "linspace": (0, 3, RATE * 3),
    "clip": (0.2, 0.8),
    **dict.fromkeys(("astype", "array", "asarray", "asanyarray"), (np.float16,)),
    **dict.fromkeys(("max", "min", "amax", "amin"), ((0, 1),)),
    **dict.fromkeys(("argmax", "argmin", "prod"), (-1,)),
    **dict.fromkeys(("dot", "matmul"), (_MIXER,)),
    "argsort": (0, "stable"),
    "reshape": (-1,),
    "moveaxis": (-1, 0),
    "swapaxes": (0, 1),
    "expand_dims": (0,),
    "split": (2,),
    "pad": (((8, 8), (8, 8), (0, 0)), "reflect"),
    "repeat": (2, 0),
    "convolve": (np.hanning(129).astype(np.float32), "same"),
    "lfilter": ([0.1], [1, -0.9], ITEM),
    "gaussian_filter": ((2, 2, 0),),
}
#: The inputs of the operations that do not take their row's usual one, by the last name.
_INPUTS = {
    **dict.fromkeys(("Canny", "adaptiveThreshold", "equalizeHist", "apply", "merge"), "greys"),
    **dict.fromkeys(("fft", "ifft", "rfft", "irfft", "convolve", "lfilter"), "clips"),
    **dict.fromkeys(("melspectrogram", "mfcc", "rms"), "clips"),
    **dict.fromkeys(("fft2", "ifft2"), "magnitudes"),
    "istft": "spectra",
}
_USUAL = {"image": "photos", "pillow": "pictures", "waveform": "clips", "spectrogram": "magnitudes"}


def photograph(side: int, seed: int) -> np.ndarray:
    """Detail at every scale, falling off as it does in natural scenes."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.standard_normal((cells, cells, 3), np.float32), (side, side)) / cells**0.5
        for cells in (4, 16, 64, side)
    ]
    return (128 + 110 * sum(layers)).clip(0, 255).astype(np.uint8)


def clip(seed: int) -> np.ndarray:
    """Three seconds of a gliding tone with harmonics, in noise."""
    rng, time = np.random.default_rng(seed), np.arange(RATE * 3) / RATE
    phase = 2 * np.pi * rng.uniform(110, 440) * (time + 0.1 * time**2)
    tone = sum(np.sin(phase * harmonic) / harmonic for harmonic in range(1, 6))
    return (0.2 * tone + 0.02 * rng.standard_normal(len(time))).astype(np.float32)


class Inputs:
    def __init__(self, side: int, count: int) -> None:
        self.photos = [photograph(side, seed) for seed in range(count)]
        self.greys = [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in self.photos]
        self.pictures = [Image.fromarray(photo) for photo in self.photos]
        # Clear of 0 and 1, so that every function is defined on them.
        self.floats = [(photo + np.float32(1)) / 257 for photo in self.photos]
        self.clips = [clip(seed) for seed in range(count)]

    @cached_property
    def spectra(self) -> list[np.ndarray]:
        return list(map(original_of("librosa.stft"), self.clips))

    @cached_property
    def magnitudes(self) -> list[np.ndarray]:
        return list(map(np.abs, self.spectra))


class Case(NamedTuple):
    #: Empty for a function that makes an array from nothing.
    items: list[Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def call(self, function: Callable[..., Any], item: Any = None, **options: Any) -> Any:
        args = [item if each is ITEM else each for each in self.args]
        kwargs = {name: item if each is ITEM else each for name, each in self.kwargs.items()}
        return function(*args, **kwargs, **options)


def original_of(source: str) -> Callable[..., Any]:
    owner, _, name = source.rpartition(".")
    if owner in CLASSES:
        return lambda receiver, *args: getattr(receiver, name)(*args)
    return pkgutil.resolve_name(source)


def case_for(source: str, inputs: Inputs) -> Case | None:
    row, name = operations()[source], source.rpartition(".")[2]
    args = _ARGUMENTS.get(source, _ARGUMENTS.get(name))
    if not row.inputs:
        return args and Case([], args, {})
    usual = _USUAL.get(row.takes, "photos" if source.startswith("cv2.") else "floats")
    items = getattr(inputs, _INPUTS.get(name, usual))
    other = items[-1]
    if row.inputs[0].startswith("*"):
        items = [[item, other, other] for item in items]
    elif name == "where":
        args = (other > 0.5, ITEM, other)
    elif name in ("addWeighted", "blend"):
        args = (other, 0.3) if name == "blend" else (0.7, other, 0.3, 0)
    if args is None:
        args = (other,) if set(row.parameters[1:2]) & set(row.inputs) else ()
    kwargs = args[-1] if args and isinstance(args[-1], dict) else {}
    args = args[:-1] if kwargs else args
    is_placed = any(each is ITEM for each in (*args, *kwargs.values()))
    return Case(items, args if is_placed else (ITEM, *args), kwargs)
