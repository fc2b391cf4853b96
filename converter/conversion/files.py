"""Tells the user what a file is, when it is not a model that can be read."""

from pathlib import Path

from converter.conversion.sources import note_source
from converter.errors import ConverterError

_SNIFFED_BYTES = 4096
_FILES_NAMED = 3
_TO_ONNX = "export it to ONNX with its own framework, and convert that"
_OTHER_FORMATS = [  # (offset, signature, what it is)
    (0, b"\x89HDF\r\n", "an HDF5 file"),
    (0, b"GGUF", "a GGUF model"),
    (0, b"7767517", "an ncnn model"),
    (0, b"ftrt", "a TensorRT engine"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"\x89PNG", "a picture"),
    (0, b"\xff\xd8\xff", "a picture"),
    (0, b"\x12\x01\0\0\0\0\0\0", "an MXNet parameter file, which needs the plugin in examples/converter-from-mxnet"),
    (4, b"ORTM", "an ONNX Runtime .ort model"),
    (4, b"ET12", "an ExecuTorch program"),
    (8, b'{"', "a safetensors file, which holds weights but no graph"),
    *((0, bytes([0x80, protocol]), "a pickle, such as a training checkpoint") for protocol in range(2, 6)),
]
_TELLTALES = [  # (what the start of the file holds, what it is)
    (b"data.pkl", "a PyTorch checkpoint or TorchScript model"),
    (b"<net ", "an OpenVINO model"),
    (b'"op": "null"', "an MXNet symbol, which needs the plugin in examples/converter-from-mxnet"),
    (b"Placeholder", "a TensorFlow graph"),
    (b"AddV2", "a TensorFlow SavedModel"),
]
_SUFFIXES = {  # of formats that have no signature
    ".mlmodel": "a Core ML model",
    ".mlpackage": "a Core ML model",
    ".mnn": "an MNN model",
}


def check_readable(path: Path) -> None:
    """Refuses a path from the user that cannot be a model's file or folder."""
    if not path.exists():
        raise ConverterError("there is no such file or folder", hint="check the path")
    if not path.is_dir() and not path.is_file():
        raise ConverterError("is not a plain file", hint="save the model to one")
    if complaint := _failed_download(path):
        raise ConverterError(complaint)


def check_download(file: Path) -> None:
    """Refuses what a download may leave in place of a file that a frontend has found by itself, such as the weights.

    It also notes the file as a source, so that no output replaces it.
    """
    note_source(file)
    if complaint := _failed_download(file):
        raise ConverterError(f"{file.name}: {complaint}")


def name_other_format(path: Path) -> str | None:
    """What a file or folder that no frontend claims seems to be, with the way out."""
    start = _start(path) if path.is_file() else b""
    known = [what for offset, signature, what in _OTHER_FORMATS if start.startswith(signature, offset)]
    known += [what for telltale, what in _TELLTALES if telltale in start]
    known += [what for suffix, what in _SUFFIXES.items() if path.suffix.lower() == suffix]
    if (path / "saved_model.pb").exists():
        known.append("a TensorFlow SavedModel")
    if known:
        return f"this looks like {known[0]}, and cannot be read; name a model file, or {_TO_ONNX}"
    files = sorted(path.glob("[!._]*")) if path.is_dir() else []
    failed = [f"  {file.name}: {complaint}" for file in files if (complaint := _failed_download(file))]
    return "\n".join(["holds no model that can be read", *failed[:_FILES_NAMED]]) if failed else None


def _failed_download(path: Path) -> str | None:
    if not path.is_file():
        return None
    if not (start := _start(path)):
        return "the file is empty; download it again"
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the model; fetch that with `git lfs pull`"
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        return "this is a web page, not the model; download the raw file"
    return None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SNIFFED_BYTES)
