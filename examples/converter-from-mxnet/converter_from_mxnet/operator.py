"""An operator of the symbol as its lowering sees it, and the table of lowerings."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from converter.errors import InvalidModelError, UnsupportedError
from converter.lowering import OperatorTable, TrackedOptions

# These steer training, memory or the choice of a kernel.
_IRRELEVANT = re.compile(
    r"__\w+__|(\w+_)?(lr_mult|wd_mult|ctx_group|force_mirroring|mirror_stage)"
    r"|workspace|cudnn_tune|cudnn_off|ctx|num_args|momentum|use_global_stats|sparse_grad|forward_stype"
)
_WORDS = {"True": True, "true": True, "False": False, "false": False, "None": None}

Value: TypeAlias = "bool | int | float | str | list[Value] | None"


def parse(text: str) -> Value:
    """An option, which the file holds as Python printed it. Python 2 put an L after long integers."""
    text = text.strip()
    if text.startswith(("(", "[")):
        return [parse(item) for item in text[1:-1].split(",") if item.strip()]
    with suppress(ValueError):
        return int(text.removesuffix("L"))
    with suppress(ValueError):
        return float(text)
    return _WORDS.get(text, text)


@dataclass
class Operator:
    type: str
    name: str
    inputs: list[str]
    outputs: list[str | None]
    options: dict[str, Value]

    def __post_init__(self) -> None:
        self._tracked = TrackedOptions(
            self.options, lambda name, value: value is None or bool(_IRRELEVANT.fullmatch(name))
        )

    def has(self, name: str) -> bool:
        return self._value(name, None, required=False) is not None

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.integer(name, default))

    def integer(self, name: str, default: int | None = None) -> int:
        return _whole(name, self._value(name, default))

    def number(self, name: str, default: float | None = None) -> float:
        return _number(name, self._value(name, default))

    def numbers(self, name: str, default: Iterable[float] = ()) -> tuple[float, ...]:
        return tuple(_number(name, item) for item in self._items(name)) or tuple(default)

    def integers(self, name: str, default: Iterable[int] = ()) -> tuple[int, ...]:
        """One number counts as a list of one, and an empty list as none given."""
        return tuple(_whole(name, item) for item in self._items(name)) or tuple(default)

    def bounds(self, name: str) -> list[int | None]:
        return [None if item is None else _whole(name, item) for item in self._items(name)]

    def text(self, name: str, default: str | None = None) -> str:
        return str(self._value(name, default))

    def choice(self, name: str, choices: Iterable[str], default: str | None = None) -> str:
        if (value := self.text(name, default)) not in choices:
            raise UnsupportedError(f"{name}={value} is not supported, only {', '.join(choices)}")
        return value

    def ignore(self, *names: str) -> None:
        self._tracked.ignore(*names)

    def unread_options(self) -> Iterable[str]:
        return self._tracked.unread()

    def _value(self, name: str, default: Value, required: bool = True) -> Value:
        given = self._tracked.get(name, None)
        value = default if given is None else given
        if value is None and required:
            raise InvalidModelError(f"the option {name} is missing")
        return value

    def _items(self, name: str) -> list[Value]:
        value = self._value(name, [])
        return value if isinstance(value, list) else [value]


def _number(name: str, value: Value) -> float:
    if not isinstance(value, int | float):
        raise InvalidModelError(f"the option {name} needs a number where it has {value!r}")
    return value


def _whole(name: str, value: Value) -> int:
    if (number := _number(name, value)) % 1:
        raise InvalidModelError(f"the option {name} needs an integer where it has {value!r}")
    return int(number)


TABLE = OperatorTable[Operator](lambda b, op, inputs: ({n: op.options[n] for n in op.unread_options()}, inputs))
