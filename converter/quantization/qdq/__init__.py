"""Graphs in QDQ form: float layers, with Quantize and Dequantize around those that may run in integers."""
