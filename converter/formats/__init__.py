"""File formats that a reader and a writer share."""
