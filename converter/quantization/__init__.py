"""The arithmetic of integer models, bit for bit as LiteRT's reference kernels do it.

`operators` makes an `IntegerOperator` layer and gives its decomposition. The other modules hold one family each.
"""
