"""Reads weights that Caffe saved as HDF5, where blob N of a layer is the dataset /data/LAYER/N."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from converter.errors import ConverterError, InvalidModelError

_MAX_NESTING = 32
_MAX_COMPRESSION = 1000


def read_hdf5_blobs(file: Path) -> list[tuple[str, list[NDArray[np.float32]]]]:
    """The name and the blobs of each layer that has any."""
    try:
        import h5py  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        raise ConverterError(
            f"{file.name} holds weights as HDF5, and reading that needs h5py", hint="pip install h5py"
        ) from None

    def members(group: Any) -> dict[str, Any]:
        if any(not isinstance(group.get(name, getlink=True), h5py.HardLink) for name in group):
            raise ValueError("it has links, which could lead to other files")
        return dict(group.items())

    def layers(group: Any, path: list[str]) -> Iterator[tuple[str, list[NDArray[np.float32]]]]:
        """A slash in a layer's name nests its group."""
        if len(path) > _MAX_NESTING or group in seen:
            raise ValueError("its groups are nested without end")
        seen.add(group)
        found = members(group)
        datasets = {name: item for name, item in found.items() if isinstance(item, h5py.Dataset)}
        if datasets:
            yield "/".join(path), [_array(datasets[str(index)], file) for index in range(len(datasets))]
        for name in found.keys() - datasets.keys():
            yield from layers(found[name], [*path, name])

    seen: set[Any] = set()
    try:
        with h5py.File(file, "r", locking=False) as root:
            return sorted(layers(members(root)["data"], []), key=lambda layer: layer[0])
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InvalidModelError(
            f"{file.name} holds weights as HDF5, but is damaged or not Caffe's ({error})",
            hint="get it again, or load it in Caffe and write a caffemodel with net.save()",
        ) from None


def _array(dataset: Any, file: Path) -> NDArray[np.float32]:
    if dataset.external or dataset.is_virtual:
        raise ValueError("it refers to numbers in other files")
    if dataset.dtype.kind != "f" or dataset.nbytes > _MAX_COMPRESSION * file.stat().st_size:
        raise ValueError(f"{dataset.name} does not hold the floats that it should")
    return np.asarray(dataset[()], np.float32)
