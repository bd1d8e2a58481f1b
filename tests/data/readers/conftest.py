import pytest

from explorer.data.readers import load_dataset
from explorer.data.readers.files import InputFile


def build_file(name, content):
    return InputFile(name, content.encode() if isinstance(content, str) else content)


@pytest.fixture(scope="session")
def load_content():
    """Return a function that loads text or bytes as a file called `name`."""

    def load_as_file(content, name="data.csv", edges=None, **options):
        edge_file = build_file("edges.csv", edges) if edges else None
        return load_dataset(build_file(name, content), edges=edge_file, **options)

    return load_as_file
