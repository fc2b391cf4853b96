"""Each layer says how it behaves, and passes rely on that."""

import pytest

from converter.ir import Layer, layers

LAYERS = [kind for kind in vars(layers).values() if isinstance(kind, type) and issubclass(kind, Layer)]


@pytest.mark.parametrize("kind", LAYERS)
def test_no_layer_leaves_out_how_it_is_permuted(kind):
    assert kind.permuted is not Layer.permuted, "derive it from FixedAxes, Pointwise, AlongAxis, OverAxes or Spatial"


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_with_a_channel_axis_says_so(kind):
    if "channel_axis" in getattr(kind, "__dataclass_fields__", ()):
        assert kind.image_channel_axis is not Layer.image_channel_axis
