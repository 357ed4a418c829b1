"""Random shifts and flips of training images, as the first layer of a network."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from enoughdata.networks._layers import named


class ShiftAndFlip(nn.Module):
    """In training, moves each image (n, H, W, C) by up to an eighth of its edge, and mirrors half of them."""

    def forward(self, images: Tensor) -> Tensor:
        if not self.training:
            return images
        (n, height, width), device = images.shape[:3], images.device
        reach = min(height, width) // 8
        padded = nn.functional.pad(images, (0, 0, reach, reach, reach, reach))
        down, across = torch.randint(2 * reach + 1, (2, n, 1), device=device)
        rows, columns = (
            down + torch.arange(height, device=device),
            across + torch.arange(width, device=device),
        )
        columns = torch.where(torch.rand(n, 1, device=device) < 0.5, columns.flip(1), columns)
        return padded[torch.arange(n, device=device)[:, None, None], rows[:, :, None], columns[:, None, :]]


def augmented(make: Callable[..., nn.Module], input_shape: tuple[int, ...], n_outputs: int) -> nn.Module:
    """The network that ``make`` builds, behind :class:`ShiftAndFlip`."""
    return named(augment=ShiftAndFlip(), network=make(input_shape, n_outputs))
