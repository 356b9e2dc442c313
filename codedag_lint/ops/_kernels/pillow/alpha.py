"""Premultiplied alpha, in which Pillow interpolates images that have an alpha band."""

import torch

from .pictures import BANDS, to_bytes

#: Pillow's names for the premultiplied modes.
PREMULTIPLIED = {"LA": "La", "RGBA": "RGBa"}


def scaled(levels: torch.Tensor, share: torch.Tensor) -> torch.Tensor:
    """`levels * share / 255`, rounded."""
    product = levels.int() * share.int() + 128
    return (((product >> 8) + product) >> 8).to(torch.uint8)


def premultiplied(tensor: torch.Tensor) -> torch.Tensor:
    alpha = tensor[..., -1:]
    return torch.cat([scaled(tensor[..., :-1], alpha), alpha], BANDS)


def straight(tensor: torch.Tensor) -> torch.Tensor:
    alpha = tensor[..., -1:]
    divisor = alpha.int().masked_fill(alpha == 0, 255)
    return torch.cat([to_bytes(tensor[..., :-1].int() * 255 // divisor), alpha], BANDS)
