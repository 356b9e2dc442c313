"""The manual's `train.py`. It leaves torch out, so that each command starts quickly."""

import argparse

import cv2
import numpy as np

from codedag_lint import checkpoint


def pipeline():
    image = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    image = cv2.resize(image, (32, 32))
    return checkpoint(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), "image")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=2)
    for _ in range(parser.parse_args().epochs):
        print(pipeline().mean())
