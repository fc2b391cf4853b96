"""Gives each layer its weights. No file says reliably whose a weight is, so they are matched by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from converter.errors import InvalidModelError, explained
from converter_from_keras.architecture import Layer
from converter_from_keras.hdf5 import Group

_OTHER_WEIGHTS = "check that the weights are those of this architecture"
_RANDOM_STATES = re.compile("StateVar|seed_generator")
_TELLING_NAMES = {"bias", "gamma", "beta", "moving_mean", "moving_variance"}

LayerTest: TypeAlias = Callable[[Layer], bool]


class Slot(NamedTuple):
    layer: Layer
    name: str
    is_trainable: bool = True


def load_weights(model: Layer, root: Group, is_built_in: LayerTest, has_plugin: LayerTest) -> None:
    """A layer that a plugin supplies gets all that the file holds under its name."""
    if "model_weights" in root:
        root = root.group("model_weights")
    if (names := root.texts("layer_names")) is not None:
        _load_by_order(model, root, names, is_built_in, has_plugin)
    else:
        _ByPath(root, is_built_in, has_plugin).load(model, "")


def own_slots(layer: Layer) -> list[Slot]:
    """A layer's own weights, in the order in which Keras makes them."""
    kind, option = layer.type, layer.config.get
    trainable: dict[str, object] = {}
    fixed: list[str] = []
    bias = {"bias": option("use_bias", True)}
    affine = {"gamma": option("scale", True), "beta": option("center", True)}
    if re.fullmatch(r"Dense|(Depthwise)?Conv(olution)?[123]D(Transpose)?|LocallyConnected[12]D", kind):
        trainable = {"kernel": True, **bias}
    elif re.fullmatch("SeparableConv[12]D", kind):
        trainable = {"depthwise_kernel": True, "pointwise_kernel": True, **bias}
    elif re.fullmatch("(SimpleRNN|GRU|LSTM|ConvLSTM[123]D)Cell", kind):
        trainable = {"kernel": True, "recurrent_kernel": True, **bias}
    elif kind == "EinsumDense":
        trainable = {"kernel": True, "bias": option("bias_axes")}
    elif kind in ("Embedding", "ReversibleEmbedding"):
        trainable = {"embeddings": True, "reverse_embeddings": not option("tie_weights", True)}
    elif kind in ("BatchNormalization", "SyncBatchNormalization"):
        trainable, fixed = dict(affine), ["moving_mean", "moving_variance"]
        if option("renorm"):
            fixed += ["moving_stddev", "renorm_mean", "renorm_stddev"]
    elif kind in ("LayerNormalization", "GroupNormalization"):
        trainable = {"gamma": True} if option("rms_scaling") else dict(affine)
    elif kind == "RMSNormalization":
        trainable = {"scale": True}
    elif kind == "SpectralNormalization":
        fixed = ["vector_u"]
    elif kind == "PReLU":
        trainable = {"alpha": True}
    elif kind in ("Attention", "AdditiveAttention"):
        has_scale = option("use_scale", kind == "AdditiveAttention")
        trainable = {"scale": has_scale, "concat_score_weight": option("score_mode") == "concat"}
    elif kind == "Normalization" and option("mean") is None:
        fixed = ["mean", "variance", "count"]
    slots = [Slot(layer, name) for name, is_present in trainable.items() if is_present]
    return slots + [Slot(layer, name, is_trainable=False) for name in fixed]


def _load_by_order(model: Layer, root: Group, names: list[str], is_built_in: LayerTest, has_plugin: LayerTest) -> None:
    """An .h5 file has a group for each layer of the outermost model, which lists that layer's weights."""
    stored = {name: root.group(name).texts("weight_names") or [] for name in names}
    stored = {name: [path for path in paths if not _RANDOM_STATES.search(path)] for name, paths in stored.items()}
    weighted = [member for member in model.members if any(own_slots(layer) for layer in member.layer.walk())]
    groups = [name for name, paths in stored.items() if paths]
    if {member.name for member in weighted} <= set(groups) <= {member.name for member in model.members}:
        pairs = [(member.layer, member.name) for member in model.members if member.name in groups]
    elif len(weighted) == len(groups):  # the weights are from a twin, whose layers were numbered otherwise
        pairs = [(member.layer, name) for member, name in zip(weighted, groups)]
    else:
        problem = f"the model has {len(weighted)} layers with weights, and the file has weights for {len(groups)}"
        raise InvalidModelError(problem, hint=_OTHER_WEIGHTS)
    for layer, name in pairs:
        with explained(f"{layer.type} {layer.name!r}"):
            _load_group(layer, root.group(name), stored[name], is_built_in, has_plugin)


def _load_group(layer: Layer, group: Group, paths: list[str], is_built_in: LayerTest, has_plugin: LayerTest) -> None:
    unknown = [inner for inner in layer.walk() if not is_built_in(inner)]
    within = {part for inner in unknown for part in inner.walk()}
    slots = [slot for slot in _stored_order(layer) if slot.layer not in within]
    for inner in unknown:
        own = [path for path in paths if (not slots and len(unknown) == 1) or inner.name in path.split("/")]
        if has_plugin(inner):
            inner.weights = {path: group.array(path) for path in own}
        paths = [path for path in paths if path not in own]
    if len(slots) != len(paths):
        raise InvalidModelError(f"it has {len(slots)} weights, and the file has {len(paths)}", hint=_OTHER_WEIGHTS)
    for slot, path in zip(slots, paths):
        stored_name = path.rpartition("/")[2].partition(":")[0]
        if stored_name in _TELLING_NAMES and stored_name != slot.name:
            raise InvalidModelError(f"the file has {path!r} for the {slot.name} of {slot.layer.name!r}")
        slot.layer.weights[slot.name] = group.array(path)


def _stored_order(layer: Layer) -> list[Slot]:
    """What can be trained comes first; frozen weights and statistics come last."""
    slots = list({(slot.layer, slot.name): slot for slot in _slots(layer)}.values())  # a shared layer counts once
    return sorted(slots, key=lambda slot: not slot.is_trainable)


def _slots(layer: Layer) -> Iterator[Slot]:
    slots = [*own_slots(layer), *(slot for inner in layer.sublayers() for slot in _slots(inner))]
    if layer.is_trainable:
        return iter(slots)
    if layer.version == 2:  # which keeps the order that the weights had before their layer was frozen
        slots.sort(key=lambda slot: not slot.is_trainable)
    return (slot._replace(is_trainable=False) for slot in slots)


class _ByPath:
    """A .keras or .weights.h5 file names a layer by its class and a count, as in layers/dense_1/vars/0."""

    def __init__(self, root: Group, is_built_in: LayerTest, has_plugin: LayerTest) -> None:
        self._root, self._is_built_in, self._has_plugin = root, is_built_in, has_plugin
        self._loaded: set[Layer] = set()
        self._stored: dict[str, dict[str, str]] = defaultdict(dict)
        for path in root.array_paths():
            # Some versions write backslashes on Windows, and the names of private attributes.
            plain = re.sub("/_+", "/", "/" + path.replace("\\", "/")).replace("layer_checkpoint_dependencies", "layers")
            owner, _, number = plain.rpartition("/vars/")
            self._stored[owner][number] = path

    def load(self, layer: Layer, path: str) -> None:
        if layer in self._loaded:
            return
        self._loaded.add(layer)
        if self._has_plugin(layer):
            owners = sorted(owner for owner in self._stored if f"{owner}/".startswith(f"{path}/"))
            layer.weights = {found: self._root.array(found) for owner in owners for found in self._in_order(owner)}
        if not self._is_built_in(layer):
            return
        slots, stored = own_slots(layer), self._in_order(path)
        if layer.type == "SpectralNormalization":
            stored = stored[-1:]  # it may hold a second copy of its layer's kernel
        if len(slots) != len(stored):
            problem = f"{layer.type} {layer.name!r} has {len(slots)} weights, and the file has {len(stored)}"
            raise InvalidModelError(problem, hint=_OTHER_WEIGHTS)
        layer.weights = {slot.name: self._root.array(found) for slot, found in zip(slots, stored)}
        if layer.is_model:
            self._load_list(layer, f"{path}/layers")
        elif layer.type == "StackedRNNCells":
            self._load_list(layer, f"{path}/cells")
        else:
            for name, child in layer.children.items():
                self.load(child, f"{path}/{name}")

    def _load_list(self, owner: Layer, path: str) -> None:
        counts: Counter[str] = Counter()
        for layer in owner.sublayers():
            if layer.type.startswith("ops.") or (layer in self._loaded and layer.version == 2):
                continue
            name = _snake_case("Functional" if layer.type == "Model" else layer.type.rpartition(">")[2])
            self.load(layer, f"{path}/{name}_{counts[name]}" if counts[name] else f"{path}/{name}")
            counts[name] += 1

    def _in_order(self, owner: str) -> list[str]:
        numbered = self._stored.get(owner, {})
        return [numbered[number] for number in sorted(numbered, key=lambda number: (len(number), number))]


def _snake_case(name: str) -> str:
    """Conv2DTranspose becomes conv2d_transpose, and PReLU p_re_lu."""
    return re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
