"""Random calls of Pillow."""

import io

from PIL import Image, ImageFilter

from tests.ops.samples import Limits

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


def levels(draw):
    """An image that most often has plain 8-bit levels, which may cover a narrow range."""
    image = picture(draw, draw.pick("RGB", "RGB", "L", None))
    if image.mode in ("L", "RGB") and draw.chance(0.5):
        divisor, offset = draw.integer(1, 9), draw.integer(0, 90)
        return image.point(lambda level: level // divisor + offset)
    return image


def size(draw):
    return draw.pick(*[(draw.side(), draw.side())] * 20, [7, 9], (0, 3), (4.0, 4))


def region(draw, image, number):
    (left, right), (top, bottom) = (sorted(number(0, side) for _ in "ab") for side in image.size)
    return left, top, right, bottom


def filtered(draw, name="resample", source="PIL.ImageOps.fit"):
    """An image, and the keyword that chooses a resampling filter."""
    return picture(draw, draw.pick(None, None, "F")), draw.maybe(0.9, **{name: draw.mode(source)})


def resize(draw):
    image, options = filtered(draw, source="PIL.Image.Image.resize")
    box = region(draw, image, draw.pick(draw.real, draw.integer))
    options |= draw.maybe(0.3, box=box, reducing_gap=draw.pick(1.0, 1.5, 2, 3.0, 0.5))
    same = draw.pick(image.size, (image.width, draw.side()), (draw.side(), image.height))
    small = draw.integer(1, 12), draw.integer(1, 12)
    return (image, draw.pick(size(draw), size(draw), small, same)), options


def reduce(draw):
    image, factor = picture(draw), draw.pick(2, 3, 4, 5, (draw.integer(0, 9), draw.integer(1, 9)))
    return (image, factor), draw.maybe(0.4, box=region(draw, image, draw.integer))


def crop(draw):
    image, number = picture(draw), draw.pick(draw.real, draw.integer)
    beyond = number(-20, 20), number(-20, 20), number(0, 90), number(0, 90)
    return (image, draw.pick(region(draw, image, number), beyond, beyond, None)), {}


def fill(draw):
    return draw.pick(0, 128, 300, "red", "#10203040", (9, 99, 199), (1, 2, 3, 4), (7, 8), 0.5, None)


def rotate(draw):
    angle = draw.pick(*[draw.real(-400, 400)] * 3, draw.integer(-45, 45), 90 * draw.integer(-1, 4))
    options = draw.maybe(0.7, resample=draw.mode("PIL.Image.Image.rotate"))
    centre, shift = (draw.real(0, 40), draw.integer(0, 40)), (draw.integer(-9, 9), 2.5)
    options |= draw.maybe(0.3, expand=True, center=centre, translate=shift, fillcolor=fill(draw))
    return (picture(draw), angle), options


def convert(draw):
    image = picture(draw, draw.pick(None, None, None, "L", "YCbCr"))
    mode = draw.pick(*[draw.mode("PIL.Image.Image.convert")] * 6, "RGB", "RGB", "1", "P", None)
    return (image, mode), draw.maybe(0.05, dither=Image.Dither.NONE, matrix=(0.2, 0.5, 0.3, 0))


def apply_filter(draw):
    radius = draw.pick(draw.real(0, 3), draw.real(0, 30), draw.integer(0, 5))
    radii, side = draw.pick(radius, radius, (radius, draw.integer(0, 3))), draw.pick(3, 5)
    weights = [draw.real(-1, 2) for _ in range(side * side)]
    fixed = "BLUR CONTOUR DETAIL EDGE_ENHANCE EMBOSS FIND_EDGES SHARPEN SMOOTH SMOOTH_MORE"
    chosen = draw.pick(
        *[ImageFilter.GaussianBlur(radii)] * 3,
        ImageFilter.BoxBlur(radii),
        ImageFilter.UnsharpMask(radius, draw.integer(0, 300), draw.integer(0, 9)),
        ImageFilter.Kernel((side, side), weights, draw.pick(None, 3), draw.pick(0, 12.3)),
        *[getattr(ImageFilter, draw.pick(*fixed.split()))] * 2,
        ImageFilter.RankFilter(side, draw.integer(0, 8)),
        draw.pick(ImageFilter.MedianFilter, ImageFilter.MaxFilter(side), ImageFilter.ModeFilter()),
    )
    return (picture(draw), chosen), {}


def blend(draw):
    first = picture(draw)
    second = picture(draw, first.mode, first.size) if draw.chance(0.9) else picture(draw)
    return (first, second, draw.pick(draw.real(0, 1), draw.real(-2, 3), 0, 1, 0.1)), {}


def border(draw):
    sides = tuple(draw.integer(-3, 9) for _ in range(4))
    return draw.pick(sides[0], sides[:2], sides, sides, sides[:3])


def scale(draw):
    image, options = filtered(draw)
    return (image, draw.pick(draw.real(0, 2), 0.5, 1, 2)), options


def to_size(draw):
    image, options = filtered(draw, "method")
    return (image, size(draw)), options


def fit(draw):
    args, options = to_size(draw)
    centring = draw.real(0, 1.1), draw.real(0, 1)
    return args, options | draw.maybe(0.3, bleed=draw.real(0, 0.55), centering=centring)


def equalize(draw):
    image = levels(draw)
    mask = picture(draw, "L", image.size).point(lambda level: level // 128 * level)
    return (image,), draw.maybe(0.2, mask=mask.convert(draw.pick("L", "1")))


def autocontrast(draw):
    args, options = equalize(draw)
    cutoff = draw.pick(draw.integer(0, 60), draw.real(0, 9), (2, draw.real(0, 30)))
    ignore = draw.pick(0, 255, [0, 255], 300)
    return args, options | draw.maybe(0.35, cutoff=cutoff, ignore=ignore, preserve_tone=True)


GENERATORS = {
    "PIL.Image.Image.resize": resize,
    "PIL.Image.Image.reduce": reduce,
    "PIL.Image.Image.crop": crop,
    "PIL.Image.Image.rotate": rotate,
    "PIL.Image.Image.transpose": transpose,
    "PIL.Image.Image.convert": convert,
    "PIL.Image.Image.filter": apply_filter,
    "PIL.Image.blend": blend,
    "PIL.ImageOps.mirror": lambda draw: ((picture(draw),), {}),
    "PIL.ImageOps.flip": lambda draw: ((picture(draw),), {}),
    "PIL.ImageOps.crop": lambda draw: ((picture(draw), border(draw)), {}),
    "PIL.ImageOps.expand": lambda draw: ((picture(draw), border(draw), fill(draw)), {}),
    "PIL.ImageOps.scale": scale,
    "PIL.ImageOps.contain": to_size,
    "PIL.ImageOps.cover": to_size,
    "PIL.ImageOps.fit": fit,
    "PIL.ImageOps.grayscale": lambda draw: ((picture(draw),), {}),
    "PIL.ImageOps.invert": lambda draw: ((levels(draw),), {}),
    "PIL.ImageOps.posterize": lambda draw: ((levels(draw), draw.integer(0, 8)), {}),
    "PIL.ImageOps.solarize": lambda draw: ((levels(draw), draw.pick(128, draw.real(-9, 270))), {}),
    "PIL.ImageOps.autocontrast": autocontrast,
    "PIL.ImageOps.equalize": equalize,
}
LIMITS = dict.fromkeys(GENERATORS, Limits(calls=50)) | {
    **{f"PIL.Image.Image.{name}": Limits() for name in ("rotate", "convert", "filter")},
    "PIL.Image.Image.resize": Limits(calls=200),
    **{f"PIL.ImageOps.{name}": Limits(calls=130) for name in ("scale", "contain", "cover", "fit")},
}
