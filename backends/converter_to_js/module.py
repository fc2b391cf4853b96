"""Writes model.js, which describes the model to the runtime."""

import json
from collections.abc import Iterable, Mapping

from converter.ir import Graph, Symbol, Tensor
from converter_to_js.wasm import Wasm
from converter_to_js.webgpu import WebGpu

_MODULE = """\
// A converted model: `const model = await Model.load()`, and then `await model.run({{ name: {{ data, shape }} }})`.
import {{ BaseModel }} from "./runtime/model.js";

export {{ ModelError }} from "./runtime/errors.js";

export class Model extends BaseModel {{
  static inputs = {inputs};
  static outputs = {outputs};
  static aliases = new Map({aliases});
  static metadata = new Map({metadata});
  static fingerprint = "{fingerprint}";
  static webgpuFingerprint = {webgpu_fingerprint};
  static stateBytes = {state_bytes};

  // Bundlers find the files by these expressions.
  static files = {files};
}}
"""


def model_module(graph: Graph, wasm: Wasm, webgpu: WebGpu, file_sizes: Mapping[str, int]) -> str:
    def file(name: str, size: int) -> str:
        url = f"new URL({json.dumps('./' + name)}, import.meta.url)"
        return f"{{ name: {json.dumps(name)}, bytes: {size}, url: () => {url} }}"

    return _MODULE.format(
        inputs=_array(_tensor(graph, x.name, x) for x in graph.inputs),
        outputs=_array(_tensor(graph, name, y) for name, y in graph.outputs.items()),
        aliases=_array(json.dumps(entry) for entry in graph.aliases.items()),
        metadata=_array(json.dumps(entry) for entry in graph.metadata.items()),
        fingerprint=wasm.fingerprint,
        webgpu_fingerprint=json.dumps(webgpu.fingerprint),
        state_bytes=wasm.state_bytes,
        files=_array(file(name, size) for name, size in file_sizes.items()),
    )


def declared_shape(graph: Graph, tensor: Tensor) -> list[int | str | None]:
    """A size of the inputs is given by its name. Any other that is dynamic is None."""
    names = {symbol: symbol.name for symbol in graph.symbols}
    return [
        size if isinstance(size, int) else names.get(size) if isinstance(size, Symbol) else None
        for size in tensor.shape
    ]


def _tensor(graph: Graph, name: str, tensor: Tensor) -> str:
    fields: dict[str, object] = {"name": name, "dtype": tensor.dtype.name, "shape": declared_shape(graph, tensor)}
    if (quantization := tensor.quantization) and quantization.axis is None:
        fields |= {"scale": float(quantization.scales[0]), "zeroPoint": int(quantization.zero_points[0])}
    return "{ " + ", ".join(f"{key}: {json.dumps(value)}" for key, value in fields.items()) + " }"


def _array(items: Iterable[str]) -> str:
    lines = "".join(f"    {item},\n" for item in items)
    return f"[\n{lines}  ]" if lines else "[]"
