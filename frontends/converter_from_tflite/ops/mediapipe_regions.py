"""MediaPipe's custom operators that find a region from landmarks, crop it, and map points back out of it.

A region is a 4 x 4 matrix, of which two rows take a point (x, y, 0, 1) of the crop to the image.
"""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.options import flexbuffer_options

REGION_DEFAULTS = {"left_rotation_idx": 0, "right_rotation_idx": 0, "target_rotation_radians": 0}


@register("Landmarks2TransformMatrix")
def landmarks_to_region(b: Builder, op: Op, landmarks: Tensor) -> Tensor:
    """The box around a subset of the landmarks, turned so that the line through two of them has a given angle."""
    _check_version(op)
    options = flexbuffer_options(op.record.custom_options, REGION_DEFAULTS)
    ends = [options.integer("left_rotation_idx"), options.integer("right_rotation_idx")]
    subset = list(options.vector("subset_idxs"))
    size = np.array([options.number("output_width"), options.number("output_height")])
    if not subset or min(*ends, *subset) < 0 or not np.all(size >= 1):
        raise InvalidModelError("its custom options are not those of MediaPipe's operator")
    points = b.narrow(b.reshape(landmarks, [-1, 3]), 1, 0, 2)
    b.check.at_least(points.shape[0], max(*ends, *subset) + 1, "it uses a landmark that its input lacks")

    dx, dy = b.unstack(b.sub(b.gather(points, ends[1], 0), b.gather(points, ends[0], 0)), 0)
    angle = b.sub(options.number("target_rotation_radians"), b.elementwise("atan2", dy, dx))
    cos, sin = b.elementwise("cos", angle), b.elementwise("sin", angle)
    turn_back = b.reshape(b.stack([cos, sin, b.elementwise("neg", sin), cos], 0), [2, 2])
    upright = b.matmul(b.gather(points, subset, 0), turn_back)
    low, high = b.reduce("min", upright, [0]), b.reduce("max", upright, [0])
    centre = b.matmul(turn_back, b.mul(b.add(low, high), 0.5))
    steps = b.div(b.mul(b.sub(high, low), [options.number("scale_x"), options.number("scale_y")]), size)
    axes = b.mul(turn_back, steps)
    corner = b.sub(centre, b.matmul(axes, b.tensor(size / 2, np.float32)))
    rows = b.concat([b.pad(axes, [(0, 0), (0, 1)]), b.unsqueeze(corner, [1])], 1)
    return b.unsqueeze(b.concat([rows, b.tensor(np.eye(4)[2:], np.float32)], 0), [0])


@register("TransformLandmarks")
def transform_landmarks(b: Builder, op: Op, landmarks: Tensor, region: Tensor) -> Tensor:
    """A third coordinate stays as it is."""
    _check_version(op)
    if landmarks.rank != 3 or landmarks.shape[2] not in (2, 3):
        raise InvalidModelError(f"landmarks of shape {list(landmarks.shape)} do not have 2 or 3 coordinates each")
    b.check.equal(landmarks.shape[0], 1, "MediaPipe takes one image at a time")
    axes, corner = _axes_and_corner(b, region)
    moved = b.add(b.apply(layers.FullyConnected(), b.narrow(landmarks, 2, 0, 2), axes), corner)
    return b.concat([moved, b.narrow(landmarks, 2, 2, 1)], 2) if landmarks.shape[2] == 3 else moved


@register("TransformTensorBilinear")
def crop_region(b: Builder, op: Op, image: Tensor, region: Tensor) -> Tensor:
    """The crop has the size that the file declares. It is zero where it lies outside the image's outer cell centres."""
    _check_version(op)
    declared = op.record.outputs[0].shape
    b.check.that(image.rank == len(declared) == 4, "its input and its output must have four axes")
    b.check.equal(image.shape[0], 1, "MediaPipe takes one image at a time")
    axes, corner = _axes_and_corner(b, region)
    # The region maps cell corners, and the sampling counts from cell centres.
    corner = b.add(corner, b.sub(b.mul(b.reduce("sum", axes, [1]), 0.5), 0.5))
    rows, columns = (b.align(b.cast(b.arange(declared[axis]), np.float32), 4, axis) for axis in (1, 2))
    across, down = b.unstack(axes, 1)
    points = b.add(b.add(b.mul(columns, across), b.mul(rows, down)), corner)
    clipped = b.clip(points, 0, [image.shape[2] - 1, image.shape[1] - 1])
    is_inside = b.reduce("min", b.elementwise("equal", points, clipped), [3], keep=True)
    return b.where(is_inside, sample_bilinear(b, image, clipped), 0)


@register("Resampler")
def resampler(b: Builder, op: Op, image: Tensor, points: Tensor) -> Tensor:
    b.check.that(image.rank == points.rank == 4, "its inputs must have four axes")
    return sample_bilinear(b, image, points)


def sample_bilinear(b: Builder, image: Tensor, points: Tensor) -> Tensor:
    """Reads a channels-last image at (x, y) `points`, which count cells. Cells outside it are zero."""
    grid = b.sub(b.div(b.add(b.mul(points, 2), 1), [image.shape[2], image.shape[1]]), 1)
    return b.move_axis(b.apply(layers.GridSample(), b.move_axis(image, 3, 1), grid), 1, 3)


def _axes_and_corner(b: Builder, region: Tensor) -> tuple[Tensor, Tensor]:
    rows = b.narrow(b.reshape(region, [4, 4]), 0, 0, 2)
    return b.narrow(rows, 1, 0, 2), b.gather(rows, 3, 1)


def _check_version(op: Op) -> None:
    if op.record.version != 2:
        raise UnsupportedError(f"it has version {op.record.version}, and MediaPipe runs only version 2 on a CPU")
