"""Random Keras models. It needs tensorflow, keras and tf-keras."""
