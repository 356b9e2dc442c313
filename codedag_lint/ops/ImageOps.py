"""The functions of `PIL.ImageOps`."""

from ._dispatch import operation as _operation

mirror = _operation("PIL.ImageOps.mirror", "pillow.geometry.mirror", "image", vectorised=True)
