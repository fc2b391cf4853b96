"""A net that grows one layer at a time. Caffe itself tells the shapes."""

import caffe
import numpy as np

from .text import Dice, text_format


class Net(Dice):
    def __init__(self, random, folder):
        super().__init__(random)
        self.file = folder / "model.prototxt"
        self.layers = []
        self.draws = {}  # for each input, the function that draws its values

    def load(self):
        self.file.write_text("".join(text_format({"layer": layer}) + "\n" for layer in self.layers))
        return caffe.Net(str(self.file), caffe.TEST)

    def shape(self, blob):
        return list(self.load().blobs[blob].shape)

    def add(self, kind, *bottoms, tops=1, in_place=False, **blocks):
        """Adds a layer and returns one of its tops."""
        name = f"{kind.lower()}{len(self.layers)}"
        names = [bottoms[0]] if in_place else [f"{name}_{index}" for index in range(tops)]
        self.layers.append({"name": name, "type": kind, "bottom": list(bottoms), "top": names, **blocks})
        return self.random.choice(names)

    def add_neuron(self, kind, x, **blocks):
        """In place at times, where Caffe allows that: when no other layer has read the blob."""
        read = any(x in layer["bottom"] and x not in layer["top"] for layer in self.layers)
        is_state = any(layer["type"] == "LSTM" for layer in self.layers)  # refused if there is one time step
        return self.add(kind, x, in_place=not read and not is_state and self.chance(0.4), **blocks)

    def input(self, shape, draw=np.random.standard_normal):
        top = self.add("Input", input_param={"shape": {"dim": list(shape)}})
        self.draws[top] = draw
        return top

    def with_rank(self, x, *ranks):
        """`x`, reshaped if it has none of the ranks."""
        shape = self.shape(x)
        if len(shape) in ranks:
            return x
        rank = self.random.choice(ranks)
        dims = [0] * (rank - 1) + [-1] if len(shape) > rank else [0] * len(shape) + [1] * (rank - len(shape))
        return self.add("Reshape", x, reshape_param={"shape": {"dim": dims}})

    def axis(self, x):
        """An axis of `x`, counted from either end."""
        rank = len(self.shape(x))
        return self.random.randrange(-rank, rank)
