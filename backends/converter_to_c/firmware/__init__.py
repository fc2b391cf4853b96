"""C for microcontrollers: a small library of kernels that work row by row, and packages that call it."""
