"""The tuned kernels. An emitted package holds a copy of those that it uses.

A kernel is called once for each input shape, with the arrays that it will read and write. It looks at the values of
constants alone, and yields the steps that compute the layer: NumPy calls with all of their arguments bound.
"""
