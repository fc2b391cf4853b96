"""Random models, answered by the real framework and compared with the converter's answer.

    python -m tests.end_to_end.differential FORMAT --python FRAMEWORK_PYTHON --count 1000 --seed 0

The framework's interpreter runs `draw_FORMAT` (a script, or a package with `__main__.py`) from this folder, as
`python -m draw_FORMAT --count N --seed S FOLDER`. It writes one folder a model, which holds the model's files and:

- `case.json`: `model` (a file name) and `about` (what was drawn); optionally `weights` (a file name), `input_shapes`
  and `tolerance` (`{output: {"rel": r, "abs": a}}`: an element may be off by `a + r * max(abs(expected))`).
- `run0.npz`, `run1.npz`, ...: arrays named `in:NAME` and `out:NAME`, run in order through one loaded model.
"""
