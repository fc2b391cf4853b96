"""What every emitted package holds a copy of. It imports only NumPy, and its own modules by relative names."""
