import cv2


def mirrored(img):
    return cv2.flip(img, 1)
