"""A pretrained network's view of texts: one embedding for each."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata.networks._pretrained import Pretrained, load_pretrained, pretrained_digest, quietly

_MOST_TOKENS = 512
_TOKENS_A_BATCH = {"cpu": 1024, "accelerator": 16_384}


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

        from enoughdata.networks._hardware import explaining_memory, within_thread_limit

        network = model.network.get_encoder() if model.network.config.is_encoder_decoder else model.network
        tokenizer, most = self._tokenizer(model), _most_tokens(model)
        most = min(most, tokenizer.model_max_length)
        # A lone surrogate, which JSON can hold, is more than a tokenizer takes.
        texts = [text.encode(errors="replace").decode() for text in texts]
        tokens = tokenizer(texts, truncation=True, max_length=most)["input_ids"]
        lengths = np.array([len(own) for own in tokens])
        pooling, device = model.settings("1_Pooling/config.json") or {}, model.network.device
        waiting, pooled = np.argsort(-lengths, kind="stable").tolist(), dict[int, np.ndarray]()
        with within_thread_limit(), explaining_memory(device.type), torch.inference_mode():
            while waiting:  # Texts of like length share a batch, so that little of it is padding.
                width = max(lengths[waiting[0]], 1)
                step = max(_TOKENS_A_BATCH["cpu" if device.type == "cpu" else "accelerator"] // width, 1)
                rows, waiting = waiting[:step], waiting[step:]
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
        if (tokenizer := _load_tokenizer(model)) is None:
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
    return tokenizer if len(tokenizer) > len(tokenizer.all_special_ids) else None


def _most_tokens(model: Pretrained) -> int:
    stated = (model.settings("sentence_bert_config.json") or {}).get("max_seq_length") or _MOST_TOKENS
    return min(stated, getattr(model.network.config, "max_position_embeddings", stated))


def _pool(last: np.ndarray, lengths: np.ndarray, pooling: dict[str, Any]) -> np.ndarray:
    """From (n, tokens, D), padded at the end, to (n, D). The scale is left to the caller."""
    if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls":
        return last[:, 0]
    if pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken":
        return last[np.arange(len(last)), lengths - 1]
    return np.where((np.arange(last.shape[1]) < lengths[:, None])[..., None], last, 0).sum(axis=1)
