import pytest

from fastgd.tabular.reading.dataset import load_dataset


@pytest.fixture
def load(tmp_path):
    def load(content, target="kind", name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(tmp_path / name, target, **options)

    return load
