"""Detection preprocessing: colour jitter in place, letterbox, mirror, boxes kept in step."""

import sys

import cv2
import numpy as np

SIDE = 416
GREY = (114, 114, 114)


def make_scene(rng, height, width):
    coarse = rng.integers(30, 226, (5, 7, 3), dtype=np.uint8)
    scene = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    boxes = []
    for _ in range(4):
        x, y = int(rng.integers(0, width - 130)), int(rng.integers(0, height - 130))
        w, h = rng.integers(30, 120, 2).tolist()
        cv2.rectangle(scene, (x, y), (x + w, y + h), rng.integers(0, 256, 3).tolist(), -1)
        boxes.append((x, y, x + w, y + h))
    grain = rng.normal(0, 3, scene.shape)
    return np.clip(scene + grain, 0, 255).astype(np.uint8), np.array(boxes, np.float32)


def jitter_colour(frame, rng):
    """Modifies `frame`; the caller relies on that."""
    turn = int(rng.integers(-6, 7))
    vivid, bright = rng.uniform(0.6, 1.4, 2)
    levels = np.arange(256)
    h, s, v = cv2.split(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV))
    h = cv2.LUT(h, np.mod(levels + turn, 180).astype(np.uint8))
    s = cv2.LUT(s, np.minimum(levels * vivid, 255).astype(np.uint8))
    v = cv2.LUT(v, np.minimum(levels * bright, 255).astype(np.uint8))
    cv2.cvtColor(cv2.merge([h, s, v]), cv2.COLOR_HSV2BGR, dst=frame)


def fit_square(frame, boxes, side):
    height, width = frame.shape[:2]
    zoom = side / max(height, width)
    inner_w, inner_h = round(width * zoom), round(height * zoom)
    method = cv2.INTER_AREA if zoom < 0.6 else cv2.INTER_LINEAR
    frame = cv2.resize(frame, (inner_w, inner_h), interpolation=method)
    x0, y0 = (side - inner_w) // 2, (side - inner_h) // 2
    frame = cv2.copyMakeBorder(
        frame, y0, side - inner_h - y0, x0, side - inner_w - x0, cv2.BORDER_CONSTANT, value=GREY
    )
    return frame, np.clip(boxes * zoom + np.array([x0, y0, x0, y0]), 0, side)


def prepare(frame, boxes, rng):
    jitter_colour(frame, rng)
    frame, boxes = fit_square(frame, boxes, SIDE)
    if rng.random() < 0.5:
        cv2.flip(frame, 1, frame)  # third positional argument is the destination
        boxes[:, [0, 2]] = SIDE - boxes[:, [2, 0]]
    planes = np.ascontiguousarray(frame[:, :, ::-1].transpose(2, 0, 1))
    return planes, boxes


def main():
    rng = np.random.default_rng(11)
    shapes = [(480, 640), (720, 1280), (500, 375), (333, 500), (240, 320), (427, 641)] * 2
    samples = [prepare(*make_scene(rng, h, w), rng) for h, w in shapes]
    images = np.stack([image for image, _ in samples])
    boxes = np.stack([box for _, box in samples])
    np.savez(sys.argv[1], images=images, boxes=boxes)


if __name__ == "__main__":
    main()
