import pytest

from modeling.tables import read_table


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Reads text or bytes as if a user had saved them."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, renames=None, name="table.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(folder / name, renames, **options)

    return read
