"""Keeps LiteRT from overwriting a tensor that is still needed.

Its memory planner lets a reshape share its input's memory, and lets arithmetic overwrite an input that nothing else
reads. In a chain of such operators it counts the readers of the first tensor and of the last, but of none between.
"""

import math
from collections import Counter

from converter.formats.tflite.model_records import OperatorRecord, TensorRecord

from .writer import Writer

_VIEWS = ("BITCAST", "EXPAND_DIMS", "RESHAPE")
_IN_PLACE = ("ADD", "DIV", "DYNAMIC_UPDATE_SLICE", "MUL", "SOFTMAX", "SUB")


def copy_before_overwriting(w: Writer) -> None:
    """Puts a copy before each operator that could overwrite such a tensor."""
    operators, w.subgraph.operators = w.subgraph.operators, []
    uses = Counter(x for operator in operators for x in operator.inputs)
    producers = {y: operator for operator in operators for y in operator.outputs}
    for operator in operators:
        for position, x in enumerate(operator.inputs[:2] if operator.code in _IN_PLACE else ()):
            fits = math.prod(x.shape) == math.prod(operator.outputs[0].shape) or bool(x.dynamic_axes)
            if fits and uses[x] == 1 and _hides_other_readers(x, producers, uses):
                w.layer_name = x.name
                operator.inputs[position] = w.separate_copy(x)
        w.subgraph.operators.append(operator)


def _hides_other_readers(
    x: TensorRecord, producers: dict[TensorRecord, OperatorRecord], uses: Counter[TensorRecord]
) -> bool:
    while x in producers and producers[x].code in _VIEWS:
        x = producers[x].inputs[0]
        if uses[x] > 1:
            return x in producers and producers[x].code in (*_VIEWS, *_IN_PLACE)
    return False
