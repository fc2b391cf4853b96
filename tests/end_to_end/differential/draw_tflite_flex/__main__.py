"""Takes the generators in turn. Each gives a function of tensors, and arrays to call it with."""

import argparse
from pathlib import Path

import numpy as np
import tensorflow as tf
from draw_tflite.cases import save_case
from draw_tflite.draw import GENERATORS, Draw
from flatbuffers import flexbuffers

from tests.frontends.tflite.writer import Graph, constant, serialize

from . import loops, operators  # noqa: F401


class RawText(str):
    """Bytes that are not UTF-8, in a FlexBuffer string."""

    def encode(self, _encoding):
        return super().encode("latin-1")


def flex_options(op):
    return bytes(flexbuffers.Dumps([op.type, RawText(op.node_def.SerializeToString().decode("latin-1"))]))


def as_flex_operators(traced):
    """A file in which every operator of the function is a Flex operator, and the names of its outputs."""
    graph, tensors = Graph(), {}
    for x in traced.inputs:
        tensors[x.name] = graph.input([-1 if size is None else size for size in x.shape], x.dtype.name, name=x.op.name)
    for op in traced.graph.get_operations():
        if op.type == "Const":
            tensors[op.outputs[0].name] = constant(np.asarray(tf.get_static_value(op.outputs[0])))
        elif op.type != "Placeholder":
            inputs, types = [tensors[x.name] for x in op.inputs], [y.dtype.name for y in op.outputs]
            outputs = graph.op(f"Flex{op.type}", *inputs, out=types, custom=flex_options(op))
            tensors |= {y.name: output for y, output in zip(op.outputs, outputs)}
    outputs = [tensors[y.name] for y in traced.outputs]
    return serialize(graph.returning(*outputs)), [y.name for y in outputs]


def as_exported(traced):
    """The file that TensorFlow's own converter writes, which keeps tensor lists as Flex operators."""
    exporter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    exporter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    exporter._experimental_lower_tensor_list_ops = False
    return exporter.convert(), [y.op.name for y in traced.outputs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    for number in range(arguments.count):
        draw, generator = Draw(f"{arguments.seed}/{number}"), GENERATORS[number % len(GENERATORS)]
        function, *arrays = generator(draw)
        has_loop = generator.__module__ == loops.__name__
        inputs = {f"x{index}": x for index, x in enumerate(arrays)}
        shapes = [[None, None, x.shape[2]] if has_loop and draw.chance(0.7) else x.shape for x in arrays]
        signature = [tf.TensorSpec(shape, x.dtype, name) for shape, (name, x) in zip(shapes, inputs.items())]
        traced = tf.function(function, autograph=False).get_concrete_function(*signature)
        model, names = (as_exported if has_loop else as_flex_operators)(traced)
        answers = dict(zip(names, (y.numpy() for y in tf.nest.flatten(traced(*arrays))), strict=True))
        about = ", ".join(sorted({op.type for op in traced.graph.get_operations()}))
        save_case(arguments.folder / f"{number:05}_{generator.__name__}", model, [inputs], [answers], about)


main()
