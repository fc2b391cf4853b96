from dataclasses import replace

import pytest

import converter
from converter.passes import Pass, run_passes
from converter.passes.pipeline import watching_passes
from tests.support.samples import DIGITS


def test_validation_names_the_pass_that_broke_the_graph():
    passes = [Pass("harmless", lambda graph: graph), Pass("careless", lambda g: replace(g, nodes=g.nodes[1:]))]
    with watching_passes(validates=True), pytest.raises(AssertionError, match="after the pass careless"):
        run_passes(converter.read(DIGITS), passes)


@pytest.mark.parametrize("to", ["numpy", "c", "onnx", "cuda", "webgpu"])
def test_every_target_keeps_its_graph_valid_and_prints_it_after_a_pass(tmp_path, capsys, to):
    with watching_passes(validates=True):
        converter.convert(DIGITS, tmp_path / "net", to=to, print_after=["fold_pads"])
    printed = capsys.readouterr().err
    assert printed.startswith("# after fold_pads\ninput") and printed.count("# after") == 1


def test_a_misspelt_pass_is_refused_with_the_real_names(tmp_path):
    with pytest.raises(converter.ConverterError, match="no pass 'fuze'; try 'fuse'"):
        converter.convert(DIGITS, tmp_path / "net", print_after=["fuze"])
    assert not list(tmp_path.iterdir())
