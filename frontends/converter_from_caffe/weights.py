"""Gives each layer its blobs: from the caffemodel by the layer's name, from a shared `param`, or from a filler."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from converter.errors import ConverterError, InvalidModelError, unknown_name
from converter.ir import Builder, Shape, Tensor

from .caffemodel import Blob, read_blobs
from .files import Files
from .given_weights import GivenBlobs
from .options import Options

_ADVICE = "give the caffemodel that belongs to this prototxt with --weights"


class Learned(NamedTuple):
    """A blob that a layer needs. `filler`, a block of options or a plain value, stands in if none is stored."""

    shape: Shape
    filler: Options | float | None = None
    is_vector: bool = False
    """Whether it may be stored with axes of size 1 on both sides, as forks store [1, channels, 1, 1]."""


class Weights:
    def __init__(self, files: Files, params: dict[str, list[str]], given: GivenBlobs) -> None:
        """`params` has, for each layer of the net, the names under which its blobs are shared, or empty ones."""
        self._files, self._params = files.caffemodels, params
        self._unused, self._taken = dict(given), list[str]()
        self._stored: dict[str, list[Blob]] = {}
        self._shared: dict[str, Blob] = {}
        self._ambiguous: set[str] = set()  # names that are stored twice, or that a layer has used already
        for layer, blobs in read_blobs(self._files[0]) if len(self._files) == 1 else []:
            if layer in self._stored:
                self._ambiguous.add(layer)
            self._stored[layer] = blobs
            self._shared.update((param, blob) for param, blob in zip(params.get(layer, []), blobs) if param)
        if not files.is_guess:
            self._check_file()

    def take(self, b: Builder, layer: str, needed: Sequence[Learned]) -> list[Tensor]:
        if not needed:
            return []
        self._check_file()
        if layer in self._ambiguous:
            raise InvalidModelError("several layers with weights have this name, and Caffe matches weights by name")
        self._ambiguous.add(layer)
        stored, blobs = self._stored.get(layer, []), self._blobs(layer)
        if stored and len(stored) != len(needed):
            raise InvalidModelError(
                f"needs {len(needed)} blobs, but {self._files[0].name} has {len(stored)}", hint=f"{_ADVICE}"
            )
        return [self._tensor(b, layer, index, blobs.get(index), learned) for index, learned in enumerate(needed)]

    def take_stored(self, b: Builder, layer: str) -> list[Tensor]:
        """Whatever the caffemodel has for a layer whose needs are not known."""
        if len(self._files) > 1:
            self._check_file()
        shapes = [blob.shape for blob in self._blobs(layer).values()]
        while key := self._given_key(layer, len(shapes)):
            shapes.append(self._unused[key].array.shape)
        return self.take(b, layer, list(map(Learned, shapes)))

    def stored_sizes(self, layer: str) -> list[int]:
        """The number of values in each blob that the caffemodel has for a layer."""
        return [blob.size for blob in self._blobs(layer).values()]

    def check_given_were_used(self) -> None:
        for key in self._unused:
            raise ConverterError(f"--layer-weights: {unknown_name('blob', key, self._taken)}")

    def _given_key(self, layer: str, index: int) -> str | None:
        keys = [f"{layer}:{index}"] if index else [layer, f"{layer}:0"]
        return next((key for key in keys if key in self._unused), None)

    def _blobs(self, layer: str) -> dict[int, Blob]:
        shared = {index: self._shared[name] for index, name in enumerate(self._params[layer]) if name in self._shared}
        return dict(enumerate(self._stored.get(layer, []))) | shared

    def _check_file(self) -> None:
        names = ", ".join(file.name for file in self._files)
        if len(self._files) > 1:
            raise ConverterError(f"the weights could be any of {names}", hint=f"{_ADVICE}")
        if self._stored and not any(layer in self._params for layer in self._stored):
            known = ", ".join(map(repr, list(self._stored)[:3]))
            raise InvalidModelError(f"{names} is another network's, with layers such as {known}", hint=f"{_ADVICE}")

    def _tensor(self, b: Builder, layer: str, index: int, blob: Blob | None, learned: Learned) -> Tensor:
        self._taken.append(f"{layer}:{index}" if index else layer)
        if key := self._given_key(layer, index):
            return b.constant(self._unused.pop(key).shaped(learned.shape), f"{layer}.{index}")
        if blob is None:
            if (filled := fill(b, learned.shape, learned.filler)) is not None:
                return filled
            cause = f"{self._files[0].name} has no weights for it" if self._files else "its weights were not found"
            flag = f"--layer-weights {shlex.quote(f'{self._taken[-1]}=FILE.npy')}"
            raise InvalidModelError(f"{cause}", hint=f"{_ADVICE}, or the blob itself with {flag}")
        if learned.is_vector and blob.squeeze().ndim <= 1:
            blob = blob.reshape(-1)
        # Old files store every blob with four axes, by putting ones in front.
        rank = max(blob.ndim, len(learned.shape))
        found, wanted = ((1,) * (rank - len(shape)) + shape for shape in (blob.shape, learned.shape))
        complaint = f"blob {index} has shape {list(blob.shape)} in {self._files[0].name}, not {list(learned.shape)}"
        for size, expected in zip(found, wanted):
            b.check.equal(size, expected, f"{complaint}; check the input's shape, or {_ADVICE}")
        return b.constant(blob.reshape(found[rank - len(learned.shape) :]), f"{layer}.{index}")


def fill(b: Builder, shape: Shape, filler: Options | float | None) -> Tensor | None:
    """The blob that a filler makes, or None if it is random."""
    if not isinstance(filler, Options):
        return None if filler is None else b.full(shape, filler, np.float32)
    kind = filler.text("type", "constant")
    if kind == "constant":
        return b.full(shape, filler.number("value", 0), np.float32)
    if kind == "bilinear":
        b.check.that(len(shape) == 4 and shape[2] == shape[3], "the bilinear filler needs a square 2-D kernel")
        half = (int(shape[3]) + 1) // 2
        centre = (2 * half - 1 - half % 2) / (2 * half)  # as in Caffe 1.0
        cells = b.cast(b.arange(shape[3]), np.float32)
        ramp = b.sub(1, b.elementwise("abs", b.sub(b.div(cells, half), centre)))
        return b.broadcast(b.mul(b.unsqueeze(ramp, [1]), ramp), shape)
    return None
