"""The character and label lists that Paddle's toolkits write into a YAML file beside a model."""

import re
from pathlib import Path

from converter.plugins import note_source

_FILES = "inference.yml", "infer_cfg.yml"
_LISTS = {"character": "character_dict", "labels": "label_list"}


def read_labels(folder: Path) -> dict[str, str]:
    """Each list as one entry a line. One that is not a plain block list is left out."""
    files = [folder / name for name in _FILES if (folder / name).is_file()]
    if not files:
        return {}
    note_source(files[0])
    text = files[0].read_text("utf-8-sig", "replace")
    lists = {key: _block_list(text, name) for key, name in _LISTS.items()}
    return {key: "\n".join(entries) for key, entries in lists.items() if entries}


def _block_list(text: str, name: str) -> list[str]:
    found = re.search(rf"^ *{name}:.*\n(?P<items>(?P<indent> *)- .*\n(?:(?P=indent)[- ].*\n)*)", text + "\n", re.M)
    entries = [_scalar(line.removeprefix(found["indent"])) for line in found["items"].split("\n")[:-1]] if found else []
    return [] if None in entries else list(map(str, entries))


def _scalar(line: str) -> str | None:
    if quoted := re.fullmatch(r"- '((?:[^']|'')*)' *", line):
        return quoted[1].replace("''", "'")
    if quoted := re.fullmatch(r'- "((?:[^"\\]|\\["\\]|\\x[0-9A-F]{2}|\\u[0-9A-F]{4}|\\U000[0-9A-F]{5})*)" *', line):
        return quoted[1].encode("ascii", "backslashreplace").decode("unicode_escape")
    plain = re.fullmatch(r"- ([^ '\"\[{&*!|>#].*?) *", line)
    return plain[1] if plain and not re.search(r": | #|:$", plain[1]) else None
