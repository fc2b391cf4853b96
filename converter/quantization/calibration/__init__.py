"""Quantizes a float graph from sample inputs, without gradients. `quantizer.quantize` lists the stages."""
