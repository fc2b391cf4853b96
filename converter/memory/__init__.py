"""The memory planner: one arena, in which every tensor is a view."""

from converter.memory.budget import plan_within
from converter.memory.checker import check_plan
from converter.memory.plan import Alias, Buffer, Layout, Plan, Target, View, contiguous_strides
from converter.memory.planner import plan_memory
from converter.memory.streaming import Stage, Stream, Streamed

__all__ = [
    "Alias",
    "Buffer",
    "Layout",
    "Plan",
    "Stage",
    "Stream",
    "Streamed",
    "Target",
    "View",
    "check_plan",
    "contiguous_strides",
    "plan_memory",
    "plan_within",
]
