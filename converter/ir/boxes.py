"""What the frontends of detectors share: decoding boxes, suppressing them, and pooling over them. It is public."""

from converter.ir.recipes.box_coding import cell_grid, centre_and_size, corners, decode_deltas
from converter.ir.recipes.detection import select_detections, suppress
from converter.ir.recipes.position_sensitive import position_sensitive_pool
from converter.ir.recipes.yolo import decode_yolo, reorg, yolo_cells

__all__ = [
    "cell_grid",
    "centre_and_size",
    "corners",
    "decode_deltas",
    "decode_yolo",
    "position_sensitive_pool",
    "reorg",
    "select_detections",
    "suppress",
    "yolo_cells",
]
