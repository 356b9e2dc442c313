"""Finds text lines on unevenly lit pages and cuts each one out at a fixed size."""

import sys

import cv2
import numpy as np

LINE_SIZE = (256, 32)


def make_page(rng, height=900, width=700):
    ink = np.zeros((height, width), np.uint8)
    for baseline in range(80, height - 50, 70):
        x = 50
        for _ in range(int(rng.integers(14, 34))):
            w, h = int(rng.integers(6, 12)), int(rng.integers(12, 24))
            ink[baseline - h : baseline, x : x + w] = 255
            ink[baseline - h + 3 : baseline - 3, x + 3 : x + w - 2] = 0
            x += w + int(rng.integers(3, 8))
    tilt = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1.5, 1.5), 1.0)
    ink = cv2.warpAffine(ink, tilt, (width, height))
    y, x = np.mgrid[:height, :width]
    light = 235 - 70 * (x / width) ** 2 - 35 * np.sin(3 * y / height)
    page = (light * (1 - 0.75 * ink / 255))[..., None] * np.array([0.9, 0.97, 1.0])
    return np.clip(page + rng.normal(0, 4, page.shape), 0, 255).astype(np.uint8)


def binarise(page):
    grey = cv2.cvtColor(page, cv2.COLOR_BGR2GRAY)
    grey = cv2.GaussianBlur(grey, (3, 3), 0)
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((19, 19), np.uint8))
    flat = cv2.divide(grey, paper, scale=255)
    level, ink = cv2.threshold(flat, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return flat, ink, level


def find_lines(ink):
    bar = cv2.getStructuringElement(cv2.MORPH_RECT, (21, 3))
    blobs = cv2.erode(cv2.dilate(ink, bar, iterations=2), bar)
    outlines, _ = cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(c) for c in outlines if cv2.contourArea(c) > 400]
    return sorted(boxes, key=lambda box: (box[1], box[0]))


def cut_line(flat, box):
    x, y, w, h = box
    strip = cv2.resize(flat[y : y + h, x : x + w], LINE_SIZE, interpolation=cv2.INTER_LINEAR)
    return cv2.normalize(strip, None, 0, 255, cv2.NORM_MINMAX)


def main():
    rng = np.random.default_rng(23)
    masks, levels, boxes, strips = [], [], [], []
    for _ in range(4):
        flat, ink, level = binarise(make_page(rng))
        found = find_lines(ink)
        strips.extend(cut_line(flat, box) for box in found)
        boxes.extend(found)
        masks.append(ink)
        levels.append(level)
    np.savez(
        sys.argv[1],
        masks=np.stack(masks),
        levels=np.array(levels),
        boxes=np.array(boxes),
        strips=np.stack(strips),
    )


if __name__ == "__main__":
    main()
