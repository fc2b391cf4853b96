"""The tuned kernels. An emitted package holds a copy of those that it uses.

A kernel is called once for each input shape, with the arrays that it will read and write. It looks at the values of
constants alone, and yields the NumPy calls that compute the layer, with all of their arguments bound.
"""
