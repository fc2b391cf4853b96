"""What runs a model on a GPU. Every emitted package holds a copy of this folder."""
