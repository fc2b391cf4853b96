"""Any input ends in a result or a ConverterError."""

from random import Random

import pytest

from tests.end_to_end.fuzz.mutation import mutate
from tests.end_to_end.fuzz.readers import READERS
from tests.end_to_end.trust.support import sound_files

ROUNDS = 60


@pytest.mark.parametrize("name", READERS)
def test_mutated_files_convert_or_are_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader, random = READERS[name], Random(0)
    files = sound_files("caffe" if reader.format == "caffe" else name)
    sound = [files[f"m{suffix}"] for suffix in reader.suffixes]
    assert reader.convert(sound, tmp_path / "model")
    converted = []
    for _ in range(ROUNDS):
        contents, index = list(sound), random.choice(reader.mutated)
        is_cut = random.random() < 0.1
        contents[index] = (
            sound[index][: random.randrange(len(sound[index]))] if is_cut else mutate(sound[index], random)
        )
        converted.append(reader.convert(contents, tmp_path / "model"))
    assert not all(converted)
