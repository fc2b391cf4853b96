"""LiteRT's reference kernels as the oracle."""

import numpy as np
import tflite
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .cases import save_case


def answer(model, runs):
    """Feeds each of `runs`, {name: array}, to one interpreter. Raises RuntimeError or ValueError if LiteRT refuses."""
    # The reference kernel of the first operator leaves out its window's last cell; the default kernel is TensorFlow's.
    # The other three have no reference kernel.
    default_only = {"LOCAL_RESPONSE_NORMALIZATION", "REDUCE_WINDOW", "STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"}
    needs_default = default_only & _operator_types(model)
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if needs_default else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    indices = {detail["name"]: detail["index"] for detail in interpreter.get_input_details()}
    answers, shapes = [], None
    for inputs in runs:
        if shapes != (shapes := [array.shape for array in inputs.values()]):  # allocating resets the state
            for name, array in inputs.items():
                interpreter.resize_tensor_input(indices[name], array.shape)
            interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(indices[name], array)
        interpreter.invoke()
        answers.append({y["name"]: _fetch(interpreter, y) for y in interpreter.get_output_details()})
    return answers


def _operator_types(model):
    root = tflite.Model.GetRootAs(model)
    return {tflite.opcode2name(root.OperatorCodes(index).BuiltinCode()) for index in range(root.OperatorCodesLength())}


def _fetch(interpreter, detail):
    is_empty = 0 in detail["shape"]  # which get_tensor rejects
    return np.zeros(detail["shape"], detail["dtype"]) if is_empty else interpreter.get_tensor(detail["index"])


def write_case(folder, model, runs, about, **case):
    """Writes nothing if LiteRT refuses the model."""
    save_case(folder, model, runs, answer(model, runs), about, **case)
