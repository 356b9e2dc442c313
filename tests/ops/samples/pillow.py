"""Random calls of Pillow."""

import io

from PIL import Image

MODES = ["RGB"] * 5 + ["L", "L", "RGBA", "LA", "P", "P", "F", "F", "I", "CMYK", "HSV", "1", "I;16"]


def picture(draw, mode=None, size=None):
    """An image made in memory, or opened from a file and not decoded yet."""
    mode, size = mode or draw.pick(*MODES), size or (draw.side(), draw.side())
    dtype = {"F": "float32", "I": "int32", "I;16": "uint16"}.get(mode, "uint8")
    values = draw.values((*size[::-1], Image.getmodebands(mode)), dtype)
    image = Image.frombytes(mode, size, values.tobytes())
    if mode == "P":
        image.putpalette(draw.rng.bytes(768))
        image.info |= draw.maybe(0.4, transparency=draw.integer(0, 255))
    image.info |= draw.maybe(0.3, dpi=(300, 300))
    if mode in ("RGB", "L", "RGBA", "P") and draw.chance(0.25):
        file = io.BytesIO()
        image.save(file, draw.pick("PNG", "JPEG") if mode in ("RGB", "L") else "PNG")
        return Image.open(file)
    return image


def transpose(draw):
    return (picture(draw), draw.pick(*Image.Transpose, 0, 2, 9)), {}


GENERATORS = {
    "PIL.Image.Image.transpose": transpose,
    "PIL.ImageOps.mirror": lambda draw: ((picture(draw),), {}),
}
