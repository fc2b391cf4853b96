"""Makes a two-way `if` of the pieces in which ProgramDesc stores a `cond`.

Given:  if c: A;  n = logical_not(c);  if n: B;  mask = cast(c);  y = select_input([b, a], mask)
Result: n = logical_not(c);  mask = cast(c);  if c: A; y = a  else: B; y = b
"""

from converter_from_paddle.program import Operator, assigned, assignment, walk

_BOOL = 0


def join_branches(operators: list[Operator]) -> list[Operator]:
    joined: list[Operator] = []
    truths: dict[str, tuple[object, bool]] = {}  # what each variable is true with, and whether it is negated
    branches: dict[object, tuple[Operator, bool]] = {}  # the latest `if` on each of those

    def truth(variable: str) -> tuple[object, bool]:
        return truths.get(variable, (variable, False))

    def reopen(condition: str) -> list[list[Operator]]:
        """The blocks for a true and a false `condition` of an earlier `if`, which moves to the end; or none."""
        source, negated = truth(condition)
        if source not in branches:
            return []
        branch, branch_negated = branches[source]
        since = joined[joined.index(branch) + 1 :]
        if _interferes([branch], since) or _interferes(since, [branch]):
            return []
        joined.append(joined.pop(-1 - len(since)))
        return branch.blocks if negated == branch_negated else branch.blocks[::-1]

    for operator in operators:
        if operator.type == "if" and (blocks := reopen(operator.inputs[0])):
            blocks[0].extend(operator.blocks[0])
        elif operator.type == "select_input" and (blocks := reopen(operator.operands["Mask"][0])):
            choices, targets = operator.operands["X"], list(filter(None, operator.outputs))
            blocks[0].append(assignment(choices[len(targets) :], targets))
            blocks[1].append(assignment(choices[: len(targets)], targets))
        else:
            joined.append(operator)
        facts = {variable: (object(), False) for variable in assigned([operator])}
        if operator.type == "logical_not" or (operator.type == "cast" and operator.attributes.get("in_dtype") == _BOOL):
            source, negated = truth(operator.inputs[0])
            facts = dict.fromkeys(facts, (source, negated != (operator.type == "logical_not")))
        elif operator.type == "if" and joined[-1] is operator:
            source, negated = truth(operator.inputs[0])
            branches[source] = operator, negated
        truths.update(facts)
    return joined


def _interferes(writers: list[Operator], others: list[Operator]) -> bool:
    written = assigned(writers)
    return any(not written.isdisjoint([*other.inputs, *other.outputs]) for other in walk(others))
