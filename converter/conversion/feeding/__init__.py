"""The data that users give beside a model: inputs, means and labels. Where they give no inputs, seeded ones."""
