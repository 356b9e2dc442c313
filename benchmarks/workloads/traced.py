"""Programs to trace. `traced.py NAME SIZE` prints the CPU seconds of one, once it is warm."""

import sys
import time
import tracemalloc
from dataclasses import dataclass

import cv2
import numpy as np

cv2.setNumThreads(0)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
COARSE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
JPEG = cv2.imencode(".jpg", cv2.resize(COARSE, (500, 375), interpolation=cv2.INTER_CUBIC))[1]
THUMBNAIL = cv2.resize(COARSE, (36, 36))


def augment(image, side, index):
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    image = cv2.resize(image[index % 4 :, 2:], (side, side))
    if index % 2:
        image = cv2.flip(image, 1)
    image = cv2.GaussianBlur(image, (3, 3), 0)
    image = image.astype(np.float32) / 255
    image -= MEAN
    return np.ascontiguousarray((image / STD).transpose(2, 0, 1))


def photos(size):
    for index in range(size):
        augment(cv2.imdecode(JPEG, cv2.IMREAD_COLOR), 224, index)


def inside(context, size):
    with context():
        for index in range(size):
            image = cv2.cvtColor(cv2.imdecode(JPEG, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
            image = cv2.resize(image[index % 4 :, 2:], (224, 224))
            image = image.astype(np.float32) / 255
            image -= MEAN
            np.ascontiguousarray((image / STD).transpose(2, 0, 1))


def thumbnails(size):
    for index in range(size * 20):
        augment(THUMBNAIL, 32, index)


def arithmetic(size):
    total, counts = 0, {}
    for index in range(size * 10_000):
        total = (total + index * index) % 1009
        counts[total] = counts.get(total, 0) + 1
    return counts


@dataclass
class Point:
    x: float
    y: float

    def distance(self, other):
        return abs(self.x - other.x) + abs(self.y - other.y)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def words(count):
    for index in range(count):
        yield f"word{index % 97}"


def calls(size):
    for _ in range(size):
        points = [Point(index, index % 7) for index in range(1000)]
        sorted(points, key=lambda point: point.distance(points[0]))
        " ".join(word.upper() for word in words(1000)).split()
        fibonacci(15)


def recursion(size):
    fibonacci(22 + size.bit_length())


if __name__ == "__main__":
    program, size = globals()[sys.argv[1]], int(sys.argv[2])
    if "--memory" in sys.argv:
        tracemalloc.start()
        program(size)
        print(tracemalloc.get_traced_memory()[1])
    else:
        program(1)
        start = time.process_time()
        program(size)
        print(time.process_time() - start)
