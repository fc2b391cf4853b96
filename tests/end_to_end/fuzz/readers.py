"""Each reader that is fuzzed, as the files that it is given."""

import shutil
from typing import NamedTuple

import converter
from converter.errors import UnforeseenError


class Reader(NamedTuple):
    format: str
    suffixes: tuple[str, ...]
    """Of its files. The first is the one that the user names."""
    mutated: tuple[int, ...] = (0,)
    """The places in `suffixes` of the files to mutate."""

    def seeds(self, folder):
        """The contents of the files of each model below `folder`."""
        for first in sorted(folder.rglob(f"*{self.suffixes[0]}")):
            others = [next(first.parent.glob(f"*{suffix}"), None) for suffix in self.suffixes[1:]]
            if first.name != "case.json":
                yield [file.read_bytes() if file else b"" for file in (first, *others)]

    def convert(self, contents, folder):
        """Whether the files convert. Any failure but a refusal that names its cause is raised."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for suffix, content in zip(self.suffixes, contents):
            if content:
                (folder / f"model{suffix}").write_bytes(content)
        try:
            converter.convert(folder / f"model{self.suffixes[0]}", folder / "package", format=self.format)
        except UnforeseenError as error:
            raise error.__cause__ from None
        except converter.ConverterError:
            return False
        return True


READERS = {
    "prototxt": Reader("caffe", (".prototxt", ".caffemodel")),
    "caffemodel": Reader("caffe", (".caffemodel",)),
    "tflite": Reader("tflite", (".tflite",)),
    "pir": Reader("paddle", (".json", ".pdiparams")),
    "program_desc": Reader("paddle", (".pdmodel", ".pdiparams"), mutated=(0, 0, 0, 1)),
    "onnx": Reader("onnx", (".onnx",)),
    "darknet": Reader("darknet", (".cfg", ".weights"), mutated=(0, 0, 0, 1)),
    "keras": Reader("keras", (".keras",)),
}
