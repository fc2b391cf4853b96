"""Runs an oracle's script in the framework's own Python, which may be as old as 3.6 and has no converter.

It is copied to a scratch folder, which holds the question and takes the answer.
"""

import json
import runpy
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    question = json.loads((folder / "question.json").read_text("utf-8"))
    oracle = runpy.run_path(question["script"])
    framework, outputs = oracle["framework"](), {}
    if framework and question["function"] in oracle:
        import numpy as np

        inputs = {name: np.load(str(folder / f"in{i}.npy")) for i, name in enumerate(question["inputs"])}
        outputs = oracle[question["function"]](inputs, question["outputs"], **question["arguments"])
        for i, array in enumerate(outputs.values()):
            np.save(str(folder / f"out{i}.npy"), array)
    (folder / "answer.json").write_text(json.dumps({"framework": framework, "outputs": list(outputs)}), "utf-8")
