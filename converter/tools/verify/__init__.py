"""Compares a converted model with stored answers, its source framework, or the reference interpreter."""
