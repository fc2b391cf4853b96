"""Draws random Paddle models: PIR files under Paddle 3, ProgramDesc files under Paddle 2."""

import argparse
import json
import multiprocessing
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import paddle

from . import control, detection, extras, network, tensors  # noqa: F401  (they register their recipes)
from .draw import PIR, RECIPES, Draw

MODEL = "inference.json" if PIR else "inference.pdmodel"
PATIENCE = 20  # seconds


def save(draw, recipe, folder):
    program, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(program, startup):
        outputs = recipe(draw)
        outputs = [paddle.assign(y) for y in (outputs if isinstance(outputs, list | tuple) else [outputs])]
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(startup)
    paddle.static.save_inference_model(str(folder / "inference"), draw.variables, outputs, executor, program=program)
    if not PIR:
        remove_call_stacks(folder / MODEL)


def remove_call_stacks(file):
    """They are most of a small file, and name this machine's folders."""
    program = paddle.base.core.ProgramDesc(file.read_bytes())
    for block in map(program.block, range(program.num_blocks())):
        for index in range(block.op_size()):
            block.op(index).remove_attr("op_callstack")
    file.write_bytes(program.serialize_to_string())


def answer(draw, folder):
    weights = folder / "inference.pdiparams"
    config = paddle.inference.Config(str(folder / MODEL), str(weights) if weights.exists() else "")
    config.switch_ir_optim(False)
    if PIR:
        config.disable_mkldnn()
    for run in range(2):
        predictor = paddle.inference.create_predictor(paddle.inference.Config(config))
        arrays = {}
        for name in predictor.get_input_names():
            arrays[f"in:{name}"] = draw.feeds[name][run]
            predictor.get_input_handle(name).copy_from_cpu(draw.feeds[name][run])
        predictor.run()
        arrays |= {f"out:{n}": predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()}
        np.savez(folder / f"run{run}.npz", **arrays)


def attempt(recipe, seed, folder):
    """Runs in a process of its own, since Paddle aborts on some options and logs on all."""
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    paddle.seed(seed[-1])
    draw = Draw(seed)
    save(draw, recipe, folder)
    about = f"{recipe.__name__}: {'; '.join(draw.notes)}"
    (folder / "case.json").write_text(json.dumps({"model": MODEL, "about": about}))
    answer(draw, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="names of recipes")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paddle.enable_static()
    recipes = [recipe for recipe in RECIPES if not args.only or recipe.__name__ in args.only]
    drawn = tried = 0
    while drawn < args.count:
        recipe = recipes[tried % len(recipes)]
        folder = args.folder / f"{tried:05}_{recipe.__name__}"
        folder.mkdir(parents=True)
        process = multiprocessing.get_context("fork").Process(target=attempt, args=(recipe, [args.seed, tried], folder))
        process.start()
        process.join(PATIENCE)
        process.kill()
        tried += 1
        if (folder / "run0.npz").exists():
            drawn += 1
        else:
            shutil.rmtree(folder)
    print(f"Paddle {paddle.__version__} answered {drawn} models and rejected {tried - drawn}")


main()
