from tests.end_to_end.cli.conftest import cli, in_scratch_folder  # noqa: F401 (fixtures)
