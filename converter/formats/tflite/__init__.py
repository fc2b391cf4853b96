"""The TFLite container: the table of its fields, and the reading of a flatbuffer by that table."""
