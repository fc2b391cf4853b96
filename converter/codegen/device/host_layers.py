"""The layers that the device cannot compute, as NumPy functions for the package."""

from collections import Counter, defaultdict

from converter.codegen.device.kernel import kernel_name
from converter.codegen.device.steps import OnHost
from converter.ir import Symbol, layers
from converter.packaging.excerpt import Excerpt
from converter.packaging.package import label
from converter.packaging.spelling import Spelling


class HostLayers:
    def __init__(self) -> None:
        self.definitions = Excerpt("The layers that run on the host, in plain NumPy.")
        self.functions: dict[str, str] = {}
        """By name, the source of a function that takes the sizes among a layer's fields and gives its `evaluate`."""
        self._spell = Spelling(["layers"])
        self._kinds: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, step: OnHost) -> tuple[str, list[Symbol]]:
        """The name of the step's function, and the sizes that it takes."""
        layer, kind = step.compute.layer, kernel_name(step.compute.layer)
        self._kinds[label(step.compute.origins), step.reason][kind] += 1
        sizes = sorted(layer.symbols.difference(layer.defines), key=repr)
        if isinstance(layer, layers.Elementwise):
            function = str(self.definitions.add_function(layers.FUNCTIONS[layer.function].evaluate, "layers"))
        else:
            self.definitions.add_layer(type(layer))
            function = f"{self._spell.layer(layer, 'layers')}.evaluate"
        name = f"{kind}_{len(self.functions) + 1}"
        self.functions[name] = f"lambda {', '.join(map(self._spell.literal, sizes))}".rstrip() + f": {function}"
        return name, sizes

    @property
    def remarks(self) -> list[str]:
        return [f"{name!r} runs {', '.join(kinds)} on the host: {why}" for (name, why), kinds in self._kinds.items()]
