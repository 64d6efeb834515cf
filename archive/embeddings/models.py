"""A sentence model on this machine: an ONNX file and its tokenizer."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError

# The runtime and the hub's client report home unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

Vectors = NDArray[np.float32]
MOST_TOKENS = 256
_TEXTS_AT_ONCE = 8
_POOLING = "1_Pooling/config.json"


def _fetch(name: str) -> Path:
    """Return the model's weights in Hugging Face's cache, downloading them if they are not there yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    weights = try_to_load_from_cache(name, "onnx/model.onnx")
    if not isinstance(weights, str):
        hf_hub_download(name, "tokenizer.json")
        with suppress(EntryNotFoundError):
            hf_hub_download(name, _POOLING)
        weights = hf_hub_download(name, "onnx/model.onnx")  # Last, so that having it means having the rest.
    return Path(weights)


class Model:
    def __init__(self, weights: Path) -> None:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        folder = weights.parent.parent if weights.parent.name == "onnx" else weights.parent
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Other stages need the cores too.
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation = Truncation(max_length=MOST_TOKENS)
        tokenizer.padding = Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
        self._tokenizer = tokenizer.compile()
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text."""
        order = np.argsort([len(text) for text in texts])  # Texts of like length need little padding.
        pooled = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            group = [texts[position] for position in order[start : start + _TEXTS_AT_ONCE]]
            pooled.append(self._pooled(group))
        return unit(np.concatenate(pooled)[np.argsort(order)])

    def _pooled(self, texts: list[str]) -> Vectors:
        """Run the model, and make one vector of each text's tokens."""
        encodings = self._tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        output: Vectors = self._session.run(None, inputs)[0]
        if output.ndim == 2:  # The model pools by itself.
            return output
        if self._first_token_only:
            return output[:, 0]
        without_padding = output * mask[..., None].astype(np.float32)
        return np.asarray(without_padding.sum(1))


def unit(vectors: Vectors) -> Vectors:
    """Scale each vector to length 1."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


@lru_cache(1)
def load(key: str, weights: Path | None) -> Model:
    """Load a model. With no `weights`, the key is its name at Hugging Face."""
    try:
        return Model(weights or _fetch(key))
    except Exception as error:  # The runtime's errors share no narrower class.
        raise UsageError(
            f"The model {weights or key} could not be loaded. It needs tokenizer.json and onnx/model.onnx. {error}"
        ) from None
