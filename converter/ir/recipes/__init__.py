"""Operators that several frontends share, written with builder calls. They need no layer of their own."""
