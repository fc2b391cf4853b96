import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.end_to_end.trust.support import onnx

PIXELS = np.arange(18, dtype=np.uint8).reshape(2, 3, 3) * 10


def write_net(*shape, layer='type: "ReLU"'):
    dims = " ".join(f"dim: {size}" for size in shape)
    Path("net.prototxt").write_text(
        f'input: "x" input_shape {{ {dims} }} layer {{ name: "y" {layer} bottom: "x" top: "y" }}'
    )


def output_for(cli, picture, *flags):
    cli("run", "net.prototxt", "--input", picture, "-o", "out.npz", *flags)
    return np.load("out.npz")["y"]


def test_a_picture_takes_the_inputs_layout_and_its_own_size_where_that_is_free(cli):
    write_net(1, 3, 8, 8)
    Image.fromarray(PIXELS).save("a.PNG")
    np.testing.assert_equal(output_for(cli, "x=a.PNG", "--input-shape", "x=1,3,h,w")[0], PIXELS.transpose(2, 0, 1))


def test_a_jpeg_is_turned_upright_and_resized(cli):
    write_net(1, 1, 4, 2)
    picture = Image.fromarray(np.repeat(np.uint8([[0] * 32 + [255] * 32]), 16, 0))
    exif = picture.getexif()
    exif[0x0112] = 6  # to be turned clockwise, so that its left becomes its top
    picture.save("a.jpg", exif=exif)
    np.testing.assert_allclose(output_for(cli, "a.jpg")[0, 0, [0, -1]], [[0, 0], [255, 255]], atol=3)


def test_sixteen_bit_grey_is_scaled(cli):
    write_net(1, 1, 1, 2)
    Image.fromarray(np.uint16([[256, 65535]])).save("a.png")
    np.testing.assert_equal(output_for(cli, "a.png").ravel(), [1, 255])


@pytest.mark.parametrize("text", [b"red\ngreen\nblue\n", b"\xef\xbb\xbfred\r\ngreen\r\nblue\r\n\r\n"])
def test_top_prints_labels(cli, text):
    write_net(1, 3, 1, 1)
    Image.new("RGB", (5, 5), (90, 10, 200)).save("a.png")
    Path("labels.txt").write_bytes(text)
    lines = cli("run", "net.prototxt", "--input", "a.png", "--top", "2", "--labels", "labels.txt").stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [["y", "0", "2", "200", "blue"], ["y", "0", "0", "90", "red"]]


def test_what_does_not_fit_is_refused(cli):
    write_net(1, 5)
    Image.fromarray(PIXELS).save("a.png")
    Path("labels.txt").write_text("one\ntwo\n")
    assert "no picture" in cli("run", "net.prototxt", "--input", "a.png", status=1).stderr
    assert "2 labels" in cli("run", "net.prototxt", "--labels", "labels.txt", status=1).stderr


def sixteen_bit_png(pixels):
    """Pillow cannot write one with colours."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_sixteen_bit_png_keeps_its_low_bytes_for_a_uint16_input(cli, channels):
    pixels = np.random.default_rng(0).integers(0, 65536, (5, 6, channels), np.uint16)
    Path("a.png").write_bytes(sixteen_bit_png(pixels))
    Path("m.onnx").write_bytes(onnx(f"(uint16[1, 5, 6, {channels}] x) => (y) {{ y = Identity(x) }}"))
    cli("run", "m.onnx", "--input", "a.png", "-o", "out.npz")
    np.testing.assert_equal(np.load("out.npz")["y"][0], pixels)
