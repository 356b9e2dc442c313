"""Methods of Pillow images, with the receiver first. Any other receiver's own method runs."""

from ._dispatch import operation as _operation

transpose = _operation(
    "PIL.Image.Image.transpose", "pillow.geometry.transpose", "self method", vectorised=True
)
