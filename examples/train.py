"""Trains a small classifier on generated pictures: `python train.py [RESULTS.npz]`."""

import sys

import cv2
import numpy as np
import torch

SIDE = 96
MEAN = np.array([0.5, 0.5, 0.5], np.float32)
STD = np.array([0.25, 0.25, 0.25], np.float32)


def picture(label, rng):
    """A disc or a square on noise, as the bytes of a PNG file."""
    canvas = rng.integers(0, 90, (240, 320, 3), dtype=np.uint8)
    x, y = rng.integers(80, 160, 2).tolist()
    if label:
        cv2.circle(canvas, (x, y), 50, (40, 200, 250), -1)
    else:
        cv2.rectangle(canvas, (x - 45, y - 45), (x + 45, y + 45), (250, 200, 40), -1)
    return cv2.imencode(".png", canvas)[1]


def prepare(encoded):
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    image = cv2.GaussianBlur(image, (5, 5), 0)
    image = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    image = image.astype(np.float32) / 255
    image = (image - MEAN) / STD
    return torch.from_numpy(image).permute(2, 0, 1)


def main():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 5, stride=4),
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(4, 2),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    losses = []
    for _ in range(10):
        labels = rng.integers(0, 2, 8)
        batch = torch.stack([prepare(picture(label, rng)) for label in labels])
        loss = torch.nn.functional.cross_entropy(model(batch), torch.from_numpy(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"loss: {losses[0]:.6f} at the start, {losses[-1]:.6f} at the end")
    if len(sys.argv) > 1:
        np.savez(sys.argv[1], losses=losses, batch=batch.numpy())


if __name__ == "__main__":
    main()
