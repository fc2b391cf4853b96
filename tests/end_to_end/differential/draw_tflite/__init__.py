"""Draws TFLite models of float and plain integer tensors, answered by LiteRT."""
