"""Drawn models that are kept in an archive, with the answers that their framework gave."""

import tarfile

import pytest


def recorded_cases(archive):
    """A fixture that gives the folder of each case in turn."""
    with tarfile.open(archive) as tar:
        names = sorted(name.removesuffix("/case.json") for name in tar.getnames() if name.endswith("/case.json"))

    @pytest.fixture(params=names)
    def case(request, tmp_path_factory):
        folder = tmp_path_factory.getbasetemp() / f"recorded-{archive.parent.name}"
        if not folder.exists():
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        return folder / request.param

    return case
