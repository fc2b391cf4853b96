"""The commands that print: run, inspect, bench and ops."""

import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from tests.support.samples import DIGITS, MODELS, ROOT, assert_answers, sample_inputs

((NAME, IMAGES),) = sample_inputs("tflite").items()


@pytest.mark.parametrize("spec", [f"{NAME}=a=b.npy", "a=b.npy", "named.npz", f"{NAME}=named.npz", f"{NAME}=lone.npz"])
def test_run_takes_npy_and_npz(cli, spec):
    np.save("a=b.npy", IMAGES)
    np.savez("named.npz", **{NAME: IMAGES})
    np.savez("lone.npz", IMAGES)
    result = cli("run", DIGITS, "--input", spec, "-o", "results.npz")
    outputs = dict(np.load("results.npz"))
    assert_answers(outputs, "tflite")
    assert all(name in result.stdout and f"{array.max():.4g}" in result.stdout for name, array in outputs.items())


def test_random_inputs_follow_the_seed(cli):
    cli("convert", DIGITS, "-o", "out")
    assert cli("run", "out").stdout == cli("run", DIGITS).stdout != cli("run", "out", "--seed", "1").stdout


def test_run_says_what_it_expected(cli):
    np.save("wide.npy", IMAGES.astype(np.float64))
    Path("text.npy").write_text("1 2 3")
    assert "float32" in cli("run", DIGITS, "--input", "wide.npy", status=1).stderr
    assert NAME in cli("run", DIGITS, "--input", "other=wide.npy", status=1).stderr
    assert "numpy.save" in cli("run", DIGITS, "--input", "text.npy", status=1).stderr


def test_inspect_counts_and_shows_aliases(cli):
    Path("net.prototxt").write_text("""
        input: "data" input_shape { dim: 1 dim: 4 dim: 4 dim: 4 }
        layer { name: "[red]fc" type: "InnerProduct" bottom: "data" top: "fc"
                inner_product_param { num_output: 16 weight_filler { type: "constant" value: 1 } } }
    """)
    report = json.loads(cli("inspect", "net.prototxt", "--json").stdout)
    assert [layer["type"] for layer in report["layers"]] == ["Reshape", "FullyConnected"]
    assert (report["parameters"], report["flops"]) == (64 * 16 + 16, 2 * 64 * 16)
    memory = report["memory"]
    assert [(alias["of"], alias["reason"]) for alias in memory["aliases"]] == [("data", "reshape")]
    assert (memory["lower_bound_bytes"], memory["arena_bytes"], memory["unplanned_bytes"]) == (320, 320, 576)
    text = cli("inspect", "net.prototxt").stdout
    assert all(word in text for word in ["[red]fc", "float32[1, 16]", "1,040 parameters", "arena 320 bytes"])


def test_bench_times_layers_under_the_sources_names(cli):
    report = json.loads(cli("inspect", MODELS / "caffe", "--json").stdout)
    text = cli("bench", MODELS / "caffe", "--runs", "2").stdout
    assert report["layers"][0]["name"] in text and "of 2 runs" in text


def test_ops_lists_one_a_line(cli):
    assert "Convolution" in cli("ops", "caffe").stdout.splitlines()


@pytest.mark.parametrize("format", ["caffe", "onnx", "paddle", "tflite"])
def test_the_docs_list_the_registered_operators(cli, format):
    page = (ROOT / "docs" / "operators.md").read_text("utf-8")
    assert set(cli("ops", format, "--markdown").stdout.splitlines()) <= set(page.splitlines())


def test_the_page_stands_alone_and_keeps_names_as_text(cli):
    name = "</script></title><img src=x>&\"'"
    layer = f'layer {{ name: {json.dumps(name)} type: "TanH" bottom: "x" top: {json.dumps(name)} }}'
    Path("net.prototxt").write_text(f'input: "x" input_shape {{ dim: 4 }} {layer}')
    cli("inspect", "net.prototxt", "--html", "page.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        texts.append,
    )
    parser.feed(Path("page.html").read_text("utf-8"))
    assert [tag for tag, _ in tags if tag in ("svg", "script", "img", "link")] == ["svg", "svg", "script"]
    assert not any("src" in attributes for _, attributes in tags)
    assert name in texts and any(text.startswith("peak: ") for text in texts)
