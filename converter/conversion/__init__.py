"""From a path to an output: finding the plugins, reading and adapting a model, and writing the result whole."""
