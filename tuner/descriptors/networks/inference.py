"""Runs a pretrained network with transformers, on a GPU if PyTorch sees one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from tuner.descriptors.networks.fetching import first_line
from tuner.descriptors.networks.layers import LAYERS
from tuner.errors import TunerError

_CLASS_TOKENS = ("cls_token", "class_embedding")


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading prints a progress bar, and a report on the head that is not needed."""
    log = transformers.utils.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()


class Backbone:
    """An image model without its head."""

    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        try:
            with _quietly():
                self._load(folder)
            self._forward([np.zeros((2, 2, 3))])
        except Exception as error:  # each architecture fails in its own way
            raise TunerError(
                f"The network '{name}' cannot describe images: {first_line(error)}."
            ) from error

    def _load(self, folder: Path) -> None:
        model, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, local_files_only=True,
            dtype=torch.float32, output_loading_info=True,
        )  # fmt: skip
        # Such weights would be random, and other ones at each run. The pooler is never used.
        if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"its file lacks weights, such as {min(missing)}")
        self._model = getattr(model, "vision_model", model).eval().to(self._device)
        self._has_class_token = any(k.endswith(_CLASS_TOKENS) for k in self._model.state_dict())
        # The processor's crop would discard part of the texture. So only its size and its scaling
        # are taken, from what it makes of black and of white.
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True
        )
        plain = [Image.new("RGB", (256, 256), colour) for colour in ("black", "white")]
        self._black, self._white = processor(plain, return_tensors="pt")["pixel_values"]

    def _input(self, image: np.ndarray) -> torch.Tensor:
        pixels = torch.from_numpy(image.astype(np.float32)).permute(2, 0, 1)[None]
        size = self._black.shape[1:]
        resized = torch.nn.functional.interpolate(pixels, size, mode="bicubic", antialias=True)
        return torch.lerp(self._black, self._white, resized[0] / 255)

    def _mean(self, layer: torch.Tensor) -> torch.Tensor:
        """Over a convolution's (channels, height, width), or a transformer's (tokens, channels)."""
        if layer.ndim == 4:
            return layer.mean(dim=(2, 3))
        return layer[:, int(self._has_class_token) :].mean(dim=1)

    def _output(self, last: torch.Tensor) -> torch.Tensor:
        """The class token. A network without one gives each channel's maximum."""
        if last.ndim == 4:
            return last.amax(dim=(2, 3))
        return last[:, 0] if self._has_class_token else last.amax(dim=1)

    @torch.inference_mode()
    def _forward(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        batch = torch.stack([self._input(image) for image in images]).to(self._device)
        result = self._model(pixel_values=batch, output_hidden_states=True)
        layers = (*result.hidden_states[:-1], result.last_hidden_state)
        pooled = (
            self._output(layers[-1])
            if layer.twelfths is None
            else self._mean(layers[(len(layers) - 1) * layer.twelfths // 12])
            for layer in LAYERS
        )
        return [vectors.cpu().numpy().copy() for vectors in pooled]

    def pool(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each of LAYERS, float32 (images, channels)."""
        try:
            pooled = self._forward(images)
        except torch.OutOfMemoryError as error:
            raise TunerError(
                f"The GPU has too little free memory for the network '{self._name}'. To use the "
                "CPU, set CUDA_VISIBLE_DEVICES to nothing."
            ) from error
        if not all(np.isfinite(vectors).all() for vectors in pooled):
            raise TunerError(f"The network '{self._name}' gave values that are not finite.")
        return pooled
