"""Resize, blur and normalise a batch, with one upload and one download, against the cv2 loop."""

import cv2
import numpy as np
from cases import photograph
from timing import Clock

from codedag_lint import ops

MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
SIDE, SIZE, WINDOW = 512, (224, 224), (5, 5)


def looped(images: np.ndarray) -> np.ndarray:
    results = []
    for image in images:
        image = cv2.GaussianBlur(cv2.resize(image, SIZE), WINDOW, 0)
        results.append((image.astype(np.float32) / 255 - MEAN) / SPREAD)
    return np.stack(results)


def batched(images: np.ndarray, device: object) -> np.ndarray:
    kept = {"keep": True, "device": device}
    batch = ops.cv2.resize.batched(images, SIZE, **kept)
    batch = ops.cv2.GaussianBlur.batched(batch, WINDOW, 0, **kept)
    batch = ops.ndarray.astype(batch, np.float32, **kept)
    batch = ops.operator.sub(ops.operator.truediv(batch, 255, **kept), MEAN, **kept)
    return ops.operator.truediv(batch, SPREAD, device=device)


def chain(count: int, clock: Clock) -> str:
    images = np.stack([photograph(SIDE, seed) for seed in range(count)])
    same = np.array_equal(batched(images, clock.device), looped(images))
    before = min(clock.seconds(lambda: looped(images)) for _ in range(3))
    after = min(clock.seconds(lambda: batched(images, clock.device)) for _ in range(3))
    return (
        f"Resize from {SIDE} to {SIZE[0]}, blur and normalise {count} images, copies included: the "
        f"cv2 loop {before * 1000:.1f} ms, batched kernels {after * 1000:.1f} ms, "
        f"{before / after:.2f}x. The results {'are identical' if same else 'DIFFER'}."
    )
