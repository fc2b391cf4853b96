"""Paddle 1's sequences. A LoD tensor holds the steps of several sequences in its rows, and knows their lengths.

Here those lengths are a variable of their own, the mask: booleans [sequences, steps], true where a sequence has a step.
`attach_masks` hands each mask from the operator that makes it to those that need it.
"""

from dataclasses import dataclass, replace

from converter_from_paddle.program import Operator, Program, assigned

MASK_OF_LENGTHS = "sequence_lengths"
"""The type of the operator that makes the mask of an input."""


@dataclass(frozen=True)
class _Rule:
    reads: tuple[str, ...] = ()
    """The slots whose masks the lowering gets, each in the slot `mask_slot(slot)`."""
    keeps: bool = False
    """Its outputs have the lengths of the first of `reads`."""
    makes: bool = False
    """The lowering gives the mask of its outputs, after them."""


_RULES = {
    **dict.fromkeys(["im2sequence", "sequence_unpad", "generate_proposals_v1"], _Rule(makes=True)),
    **dict.fromkeys(["sequence_pad", "sequence_pool"], _Rule(("X",))),
    **dict.fromkeys(["lstm", "gru"], _Rule(("Input",), keeps=True)),
    **dict.fromkeys(
        ["sequence_softmax", "sequence_reverse", "sequence_conv", "sequence_enumerate", "row_conv"],
        _Rule(("X",), keeps=True),
    ),
    **dict.fromkeys(
        ["sequence_concat", "sequence_reshape", "sequence_slice", "sequence_erase"], _Rule(("X",), makes=True)
    ),
    **dict.fromkeys(["lod_reset", "sequence_expand", "sequence_expand_as"], _Rule(("X", "Y"), makes=True)),
    "collect_fpn_proposals": _Rule(("MultiLevelScores",), makes=True),
    "ctc_align": _Rule(("Input",), makes=True),
    "crf_decoding": _Rule(("Emission",), keeps=True),
}
# Any other operator passes on the lengths of its main operand. Where it changes the rows, a later check refuses them.
_MAIN_SLOTS = "X", "Input", "Ids"


def mask_slot(slot: str) -> str:
    return f"{slot}Mask"


def lengths_input(name: str) -> str:
    """The input that gives the lengths of the sequences in the input `name`."""
    return f"{name}.lengths"


def attach_masks(program: Program) -> None:
    masks = {name: f"{name}.mask" for name in program.sequence_inputs}
    operators = [Operator(MASK_OF_LENGTHS, name, {"X": [lengths_input(name)]}, [mask]) for name, mask in masks.items()]
    for number, operator in enumerate(program.operators):
        rule = _RULES.get(operator.type)
        found = {slot: [masks[x] for x in variables if x in masks] for slot, variables in operator.operands.items()}
        written = assigned([operator])
        if rule is None:
            passed = [mask for slot in _MAIN_SLOTS for mask in found.get(slot, [])]
        else:
            operands = operator.operands | {mask_slot(slot): found.get(slot, []) for slot in rule.reads}
            passed = found.get(rule.reads[0], []) if rule.keeps else []
            operator = replace(operator, operands=operands)
            if rule.makes:
                passed = [f"{operator.name}.mask{number}"]
                operator.outputs = [*operator.outputs[:-1], *passed]
        for variable in written:
            if passed:
                masks[variable] = passed[0]
            else:
                masks.pop(variable, None)
        operators.append(operator)
    program.operators = operators
