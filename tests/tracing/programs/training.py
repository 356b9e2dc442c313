"""`training.py START_METHOD` trains for ever, with one worker."""

import itertools
import sys

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset


class Squares(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        image = np.full((8, 8), index, np.uint8)
        return cv2.resize(image, (4, 4)), index


def main():
    loader = DataLoader(Squares(), 4, num_workers=1, multiprocessing_context=sys.argv[1])
    try:
        for _ in itertools.count():
            for images, _labels in loader:
                print(images.sum().item())
    finally:
        print("cleaned up")


if __name__ == "__main__":
    main()
