"""Emitted packages: what all backends that write one share, its manifest, and loading it."""
