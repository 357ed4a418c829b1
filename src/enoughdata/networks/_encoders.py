"""Features of images and of texts, from a frozen, pretrained network."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from enoughdata._errors import InputError, need_count
from enoughdata._io.images.pixels import resized, unit_pixels, without_alpha
from enoughdata.networks._pretrained import Pretrained, load_pretrained, pretrained_digest, quietly

# ImageNet's normalisation of pixels from 0 to 1, for a model that states none.
_MEAN = (0.485, 0.456, 0.406)
_SPREAD = (0.229, 0.224, 0.225)
# On a CPU larger batches fall out of the cache, and are slower.
_CPU_BATCH_PIXELS = 4 * 224**2
_ACCELERATOR_BATCH_PIXELS = 64 * 224**2
_CPU_BATCH_TOKENS = 1024
_ACCELERATOR_BATCH_TOKENS = 16_384
# Texts are cut to this length, for a model that states none.
_MOST_TOKENS = 512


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
        if not len(images):
            raise InputError("There are no images. Give at least one.")
        import torch

        from enoughdata.networks._problem import explaining_memory, within_thread_limit

        network = getattr(model.network, "vision_model", model.network)
        network.to(memory_format=torch.channels_last)
        device = model.network.device
        black, colours = self._normalisation(model)
        batch_pixels = _CPU_BATCH_PIXELS if device.type == "cpu" else _ACCELERATOR_BATCH_PIXELS
        step = max(1, batch_pixels // self.size**2)
        pooled = []
        grids = []
        use_bfloat16 = self.bfloat16 and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        with (
            within_thread_limit(),
            explaining_memory(device.type),
            torch.no_grad(),
            torch.autocast("cpu", enabled=use_bfloat16),
        ):
            for start in range(0, len(images), step):
                rows = range(start, min(start + step, len(images)))
                batch = np.stack([_as_rgb(images[row], self.size) for row in rows]) @ colours + black
                whole, grid = self._forward(network, torch.from_numpy(batch).permute(0, 3, 1, 2).to(device))
                pooled.append(whole.float().cpu().numpy().copy())  # A view would keep every token alive.
                if patches:
                    grids.append(grid.half().cpu().numpy())
        return ImageFeatures(np.concatenate(pooled), np.concatenate(grids) if patches else None)

    def _forward(self, network: Any, pixels: Any) -> tuple[Any, Any]:
        """Each image's class token, or without one the mean of its patches; and its grid of patches."""
        parameters = inspect.signature(network.forward).parameters
        options: dict[str, Any] = {}
        if "interpolate_pos_encoding" in parameters:
            options["interpolate_pos_encoding"] = True
        if hasattr(network.config, "mask_ratio") and "noise" in parameters:
            # A masked autoencoder keeps a share of the patches, in the order of this noise.
            network.config.mask_ratio = 0.0
            count = (self.size // network.config.patch_size) ** 2
            options["noise"] = pixels.new_tensor(range(count)).expand(len(pixels), count)
        try:
            last = network(pixel_values=pixels, **options).last_hidden_state
        except (ValueError, RuntimeError) as error:
            from enoughdata.networks._problem import is_out_of_memory

            if is_out_of_memory(error):
                raise
            raise InputError(
                f"The encoder {self.name} cannot take colour images of {self.size} × {self.size} pixels "
                f"({_first_line(error)}). Choose another size or encoder. {self.remedy}"
            ) from None
        if last.ndim == 4:
            return last.mean((2, 3)), last.permute(0, 2, 3, 1)
        # Class and register tokens come first. A model that merges patches has neither.
        patch = getattr(network.config, "patch_size", 1)
        if not isinstance(patch, int):
            patch = 1
        side = min(isqrt(last.shape[1]), self.size // patch)
        tokens = last[:, -(side**2) :]
        grid = tokens.unflatten(1, (side, side))
        if last.shape[1] > side**2:
            return last[:, 0], grid
        return tokens.mean(1), grid

    def _normalisation(self, model: Pretrained) -> tuple[np.ndarray, np.ndarray]:
        try:
            return _as_processed(model)
        except (OSError, ValueError, LookupError, TypeError, ImportError) as error:
            raise InputError(
                f"The encoder {self.name} prepares its images in a way that is not supported "
                f"({_first_line(error)}). Choose another. {self.remedy}"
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
    colours = without_alpha(unit_pixels(image))
    return np.broadcast_to(resized(colours, size, size), (size, size, 3))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@dataclass(frozen=True)
class SentenceEncoder:
    """A transformer's last layer, pooled as its sentence-transformers settings say, or else by the mean.

    It holds no weights, so it is cheap to send to a worker. ``name`` and ``remedy`` are `load_pretrained`'s.
    """

    name: str
    device: str = "auto"
    remedy: str = ""

    @property
    def key(self) -> str:
        """What determines the embeddings, beside the texts and the libraries' versions."""
        return pretrained_digest(self.name, remedy=self.remedy)

    def encode(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """``embeddings`` of length 1 and shape (n, D), and whether each text was ``cut`` to the model's length."""
        model = load_pretrained(self.name, self.device, remedy=self.remedy)
        import torch

        from enoughdata.networks._problem import explaining_memory, within_thread_limit

        network = model.network
        if network.config.is_encoder_decoder:
            network = network.get_encoder()
        tokenizer = self._tokenizer(model)
        most = min(_most_tokens(model), tokenizer.model_max_length)
        # A lone surrogate, which JSON can hold, is more than a tokenizer takes.
        texts = [text.encode(errors="replace").decode() for text in texts]
        tokens = tokenizer(texts, truncation=True, max_length=most)["input_ids"]
        lengths = np.array([len(own) for own in tokens])
        pooling = model.settings("1_Pooling/config.json") or {}
        device = model.network.device
        batch_tokens = _CPU_BATCH_TOKENS if device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS
        waiting = np.argsort(-lengths, kind="stable").tolist()
        pooled: dict[int, np.ndarray] = {}
        with within_thread_limit(), explaining_memory(device.type), torch.inference_mode():
            while waiting:  # Texts of like length share a batch, so that little of it is padding.
                width = max(lengths[waiting[0]], 1)
                step = max(batch_tokens // width, 1)
                rows = waiting[:step]
                del waiting[:step]
                mask = np.arange(width) < lengths[rows, None]
                ids = np.full(mask.shape, tokenizer.pad_token_id or 0)
                ids[mask] = [token for row in rows for token in tokens[row]]
                last = network(
                    input_ids=torch.from_numpy(ids).to(device),
                    attention_mask=torch.from_numpy(mask).long().to(device),
                ).last_hidden_state
                pooled.update(zip(rows, _pool(last.cpu().numpy(), lengths[rows], pooling), strict=True))
        embeddings = np.array([pooled[row] for row in range(len(texts))], np.float32)
        embeddings /= np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        return {"embeddings": embeddings, "cut": lengths >= most}

    def _tokenizer(self, model: Pretrained) -> Any:
        inputs = inspect.signature(model.network.forward).parameters
        if "input_ids" not in inputs or "pixel_values" in inputs:
            raise InputError(
                f"The encoder {self.name} is not for texts. Name a sentence encoder. {self.remedy}"
            )
        tokenizer = _load_tokenizer(model)
        if tokenizer is None:
            raise InputError(
                f"The encoder {self.name} has no tokenizer that can be read. Save the tokenizer into the "
                f"same folder. {self.remedy}"
            )
        return tokenizer


@lru_cache(maxsize=1)
def _load_tokenizer(model: Pretrained) -> Any:
    from transformers import AutoTokenizer

    try:
        with quietly():
            tokenizer = AutoTokenizer.from_pretrained(model.folder, trust_remote_code=False)
    except Exception:  # The tokenizers library raises the bare class for a damaged file.
        return None
    # Without its files, a tokenizer may load all the same, and know only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        return None
    return tokenizer


def _most_tokens(model: Pretrained) -> int:
    stated = (model.settings("sentence_bert_config.json") or {}).get("max_seq_length") or _MOST_TOKENS
    return min(stated, getattr(model.network.config, "max_position_embeddings", stated))


def _pool(last: np.ndarray, lengths: np.ndarray, pooling: dict[str, Any]) -> np.ndarray:
    """From (n, tokens, D), padded at the end, to (n, D). The scale is left to the caller."""
    if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls":
        return last[:, 0]
    if pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken":
        return last[np.arange(len(last)), lengths - 1]
    is_token = np.arange(last.shape[1]) < lengths[:, None]
    return np.where(is_token[..., None], last, 0).sum(axis=1)
