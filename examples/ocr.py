"""Prints the level lines of text in a picture, with PaddleOCR's models as docs/recipes.md converts them.

Run it in the folder that holds the packages `detector` and `recognizer`. It needs NumPy and Pillow.

    python ocr.py PICTURE [CHARACTERS.txt]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from detector import Model as Detector
from numpy.typing import NDArray
from PIL import Image, ImageOps
from recognizer import Model as Recognizer

LONGEST_SIDE = 960
SIZE_STEP = 32  # the detector halves its picture five times
LINE_HEIGHT = 48
TEXT_THRESHOLD, BOX_THRESHOLD = 0.3, 0.6
GROWTH = 1.5

Box = tuple[float, float, float, float]


def run(model: Detector | Recognizer, picture: Image.Image) -> NDArray[np.float32]:
    (output,) = model.run({"x": np.asarray(picture)[None]}).values()
    return output[0]


def find_lines(detector: Detector, picture: Image.Image) -> Iterator[Box]:
    scale = min(1, LONGEST_SIDE / max(picture.size))
    size = [max(1, round(side * scale / SIZE_STEP)) * SIZE_STEP for side in picture.size]
    (scores,) = run(detector, picture.resize(size))
    for pixels in regions(scores > TEXT_THRESHOLD):
        (top, left), (bottom, right) = pixels.min(axis=0), pixels.max(axis=0) + 1
        width, height = right - left, bottom - top
        if min(width, height) >= 3 and scores[tuple(pixels.T)].mean() > BOX_THRESHOLD:
            margin = GROWTH * width * height / (2 * (width + height))  # the detector marks only a line's core
            box = np.clip([left - margin, top - margin, right + margin, bottom + margin], 0, size * 2)
            yield tuple(box / (size * 2) * (picture.size * 2))


def regions(mask: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
    """The rows and columns of each connected region, from the top down."""
    marked = list(map(tuple, np.argwhere(mask).tolist()))
    unseen = set(marked)
    for start in filter(unseen.__contains__, marked):
        region = [start]
        unseen.remove(start)
        for y, x in region:
            neighbours = unseen & {(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)}
            unseen -= neighbours
            region += neighbours
        yield np.array(region)


def read_line(recognizer: Recognizer, line: Image.Image, characters: list[str]) -> str:
    width = max(LINE_HEIGHT, round(LINE_HEIGHT * line.width / line.height))
    scores = run(recognizer, line.resize((width, LINE_HEIGHT)))
    classes = ["", *characters, " "]  # the first is CTC's blank
    if len(classes) != scores.shape[1]:
        sys.exit(f"the recognizer knows {scores.shape[1] - 2} characters, not {len(characters)}; give its own list")
    best = scores.argmax(axis=1)
    return "".join(classes[index] for index in best[np.diff(best, prepend=0) != 0])


def main(picture_file: str, characters_file: str | None = None) -> None:
    detector, recognizer = Detector(), Recognizer()
    text = Path(characters_file).read_text("utf-8-sig") if characters_file else recognizer.metadata.get("character", "")
    picture = ImageOps.exif_transpose(Image.open(picture_file)).convert("RGB")
    for box in find_lines(detector, picture):
        print(read_line(recognizer, picture.crop(box), text.rstrip("\n").split("\n")))


if __name__ == "__main__":
    main(*sys.argv[1:])
