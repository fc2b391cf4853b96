"""What a C package runs on the Python side."""
