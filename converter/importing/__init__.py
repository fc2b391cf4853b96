"""What the frontends share. `converter.lowering` and `converter.plugins` publish it."""
