"""Weights that are quantized in blocks."""

from tests.frontends.tflite.writer import in_blocks

from .draw import generator


@generator
def embedding_in_blocks(d):
    rows, blocks, size = d.randint(1, 6), d.randint(1, 3), d.choice([2, 16, 32])
    packed = d.values([rows * blocks * size // 2], "uint8", 0, 255)
    table = in_blocks(d.graph, packed, (rows, blocks * size), d.values([rows, blocks], "float16"), size)
    return d.op("EMBEDDING_LOOKUP", d.input(d.values([4], "int32", 0, rows - 1)), table, out="float32")
