"""Emits JavaScript packages, and runs them in Node.js."""

import importlib.util
import json
import subprocess

import numpy as np

from converter.conversion.api import emit
from converter.plugins import EmitRequest
from tests.support.graphs import assert_same_answers
from tests.support.needs import need, require

_PRELUDE = """
import assert from "node:assert/strict";
import fs from "node:fs";
import { Model, ModelError } from "./model.js";
const given = JSON.parse(fs.readFileSync(0, "utf8"));
const refuses = (promise, message) => assert.rejects(promise, { name: "ModelError", message });
"""
_RUNS = """
import { bytesOf, copyAs } from "./runtime/tensors.js";
const model = await Model.load({ device: "wasm" });
const results = [];
for (const run of given) {
  const inputs = run.map(([name, dtype, shape, hex]) => {
    return [name, { data: copyAs(dtype, new Uint8Array(Buffer.from(hex, "hex"))), shape }];
  });
  results.push(await model.run(Object.fromEntries(inputs)));
}
// All results are read after the last run, which must have left them alone.
const encoded = ([name, { dtype, shape, data }]) => [name, dtype, shape, Buffer.from(bytesOf(data)).toString("hex")];
console.log(JSON.stringify(results.map((outputs) => Object.entries(outputs).map(encoded))));
"""


def emitted(graph, folder, **options):
    need("node")
    require(importlib.util.find_spec("ziglang"), "ziglang")
    emit(graph, "js", EmitRequest(path=folder, **options))
    return folder


def run_script(package, script, given=None):
    """Runs a module in the package's folder, with `Model`, `assert`, `fs`, `refuses` and the JSON value `given`."""
    command = ["node", "--input-type=module", "--eval", _PRELUDE + script]
    done = subprocess.run(command, cwd=package, input=json.dumps(given), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def answers(package, runs):
    """The outputs of one model for each of the runs, in order."""
    given = [[[name, x.dtype.name, x.shape, x.tobytes().hex()] for name, x in run.items()] for run in runs]
    return [
        {name: np.frombuffer(bytes.fromhex(data), dtype).reshape(shape) for name, dtype, shape, data in outputs}
        for outputs in json.loads(run_script(package, _RUNS, given))
    ]


class _Replay:
    def __init__(self, results):
        self._results = iter(results)

    def run(self, inputs):
        return next(self._results)


def assert_answers_in_node(case, folder, tolerance=2e-4, **options):
    assert_same_answers(case, _Replay(answers(emitted(case.graph, folder, **options), case.runs)), tolerance)
