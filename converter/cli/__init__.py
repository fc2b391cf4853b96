"""The `converter` command. Each subcommand imports NumPy and plugins only when it runs, so that `--help` is quick."""

import atexit
import gc

import click

from converter.cli.bench import bench
from converter.cli.command import debug_option
from converter.cli.convert import convert
from converter.cli.inspect import inspect
from converter.cli.installed import devices, plugins
from converter.cli.new_frontend import new_frontend
from converter.cli.ops import ops
from converter.cli.run import run
from converter.cli.verify import verify


@click.group(
    commands=[convert, run, verify, inspect, bench, ops, plugins, devices, new_frontend],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="nn-converter")
@debug_option
def main() -> None:
    """Converts Caffe, TFLite, Paddle and ONNX models into runtimes that stand alone, or into ONNX.

    \b
    Examples:
      converter convert face_landmark.tflite -o landmarks
      converter run landmarks --input face.npy
      converter inspect deploy.prototxt

    The exit status is 0 when done, 1 when refused or failed, and 2 for wrong usage.
    """
    # A conversion makes many objects that last and few cycles; looking for those takes a third of a short one.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
