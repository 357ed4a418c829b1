"""A pretrained network's view of images: one embedding for each, and a grid of features of its patches."""

import inspect
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from enoughdata._checks import need_count
from enoughdata._errors import InputError
from enoughdata._pixels import resized, unit_pixels
from enoughdata.networks._pretrained import Pretrained, load_pretrained, pretrained_digest, quietly

# For a model that states none: ImageNet's, for pixels from 0 to 1.
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# On a CPU larger batches fall out of the cache, and are slower.
_PIXELS_A_BATCH = {"cpu": 4 * 224**2, "accelerator": 64 * 224**2}


class ImageFeatures(NamedTuple):
    """``pooled`` is (n, D) float32. ``patches`` is (n, rows, columns, D) float16, or None if not asked for."""

    pooled: np.ndarray
    patches: np.ndarray | None


@dataclass(frozen=True)
class ImageEncoder:
    """A vision transformer or convolutional network, which sees each whole image at ``size`` × ``size``.

    It holds no weights, so it is cheap to send to a worker. ``name`` and ``remedy`` are `load_pretrained`'s.
    With ``bfloat16``, a processor that has instructions for that precision uses it.
    """

    name: str
    size: int = 224
    device: str = "auto"
    remedy: str = ""
    bfloat16: bool = False

    def __post_init__(self) -> None:
        need_count(1, size=self.size)

    @property
    def key(self) -> tuple[str, int, bool]:
        """What determines the features, beside the images and the libraries' versions."""
        return pretrained_digest(self.name, remedy=self.remedy), self.size, self.bfloat16

    def load(self) -> Pretrained:
        """The model, which is refused unless it takes images."""
        model = load_pretrained(self.name, self.device, remedy=self.remedy)
        if "pixel_values" not in inspect.signature(model.network.forward).parameters:
            raise InputError(
                f"The encoder {self.name} does not take images. Name a vision model. {self.remedy}"
            )
        return model

    def encode(self, images: Any, *, patches: bool = True) -> ImageFeatures:
        """The features of a sequence of images of any sizes: uint8, uint16, or floats from 0 to 1."""
        model = self.load()
        import torch

        from enoughdata.networks._hardware import explaining_memory, within_thread_limit

        network = getattr(model.network, "vision_model", model.network)
        network.to(memory_format=torch.channels_last)
        device, (black, colours) = model.network.device, self._normalisation(model)
        step = max(1, _PIXELS_A_BATCH["cpu" if device.type == "cpu" else "accelerator"] // self.size**2)
        pooled, grids = [], []
        halved = self.bfloat16 and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        with (
            within_thread_limit(),
            explaining_memory(device.type),
            torch.no_grad(),
            torch.autocast("cpu", enabled=halved),
        ):
            for start in range(0, len(images), step):
                rows = range(start, min(start + step, len(images)))
                batch = np.stack([_as_rgb(images[row], self.size) for row in rows]) @ colours + black
                whole, grid = self._forward(network, torch.from_numpy(batch).permute(0, 3, 1, 2).to(device))
                pooled.append(whole.float().cpu().numpy().copy())  # A view would keep every token alive.
                if patches:
                    grids.append(grid.half().cpu().numpy())
        if not pooled:
            raise InputError("There are no images. Give at least one.")
        return ImageFeatures(np.concatenate(pooled), np.concatenate(grids) if patches else None)

    def _forward(self, network: Any, pixels: Any) -> tuple[Any, Any]:
        """The class token where there is one, else the mean of the patches; and the patches."""
        parameters = inspect.signature(network.forward).parameters
        options: dict[str, Any] = (
            {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in parameters else {}
        )
        if hasattr(network.config, "mask_ratio") and "noise" in parameters:
            # A masked autoencoder keeps a share of the patches, in the order of this noise.
            network.config.mask_ratio, count = 0.0, (self.size // network.config.patch_size) ** 2
            options["noise"] = pixels.new_tensor(range(count)).expand(len(pixels), count)
        try:
            last = network(pixel_values=pixels, **options).last_hidden_state
        except (ValueError, RuntimeError) as error:
            from enoughdata.networks._hardware import is_out_of_memory

            if is_out_of_memory(error):
                raise
            raise InputError(
                f"The encoder {self.name} cannot take colour images of {self.size} × {self.size} pixels "
                f"({str(error).partition(chr(10))[0]}). Choose another size or encoder. {self.remedy}"
            ) from None
        if last.ndim == 4:
            return last.mean((2, 3)), last.permute(0, 2, 3, 1)
        # Class and register tokens come first. A model that merges patches has neither.
        patch = getattr(network.config, "patch_size", 1)
        side = min(isqrt(last.shape[1]), self.size // patch if isinstance(patch, int) else self.size)
        grid = last[:, -(side**2) :]
        return last[:, 0] if last.shape[1] > side**2 else grid.mean(1), grid.unflatten(1, (side, side))

    def _normalisation(self, model: Pretrained) -> tuple[np.ndarray, np.ndarray]:
        try:
            return _as_processed(model)
        except (OSError, ValueError, LookupError, TypeError, ImportError) as error:
            raise InputError(
                f"The encoder {self.name} prepares its images in a way that is not supported "
                f"({str(error).strip().partition(chr(10))[0]}). Choose another. {self.remedy}"
            ) from None


@lru_cache(maxsize=2)
def _as_processed(model: Pretrained) -> tuple[np.ndarray, np.ndarray]:
    """What the model's own processor makes of black, and what red, green and blue each add to that.

    This gives its scale, its normalisation and its order of the channels. Its cropping is left out on purpose.
    """
    colours = np.vstack([np.zeros(3), np.eye(3)])
    if not any(map(model.settings, ["preprocessor_config.json", "processor_config.json"])):
        seen = (colours - _MEAN) / _SPREAD
    else:
        from transformers import AutoImageProcessor

        with quietly():
            processor = AutoImageProcessor.from_pretrained(model.folder, trust_remote_code=False)
            plain = [
                Image.new("RGB", (64, 64), tuple(colour)) for colour in (255 * colours).astype(int).tolist()
            ]
            pixels = np.asarray(processor(images=plain, return_tensors="pt")["pixel_values"])
        if pixels.ndim != 4 or pixels.shape[:2] != (4, 3):
            raise ValueError(f"four images become an array of shape {pixels.shape}")
        seen = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
    return seen[0].astype(np.float32), (seen[1:] - seen[0]).astype(np.float32)


def _as_rgb(image: Any, size: int) -> np.ndarray:
    """One image as (size, size, 3) float32 from 0 to 1."""
    image = np.atleast_3d(unit_pixels(image))
    return np.broadcast_to(
        resized(image[..., : 3 if image.shape[2] >= 3 else 1], size, size), (size, size, 3)
    )
