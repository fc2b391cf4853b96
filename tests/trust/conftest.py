from tests.cli.conftest import cli, in_scratch_folder  # noqa: F401 (fixtures)
