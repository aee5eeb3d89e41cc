from pathlib import Path

from reputed.schemas import schema_files


def test_the_published_schemas_are_those_of_the_models():
    directory = Path(__file__).parents[2] / "schemas"
    stored = {path.name: path.read_text() for path in directory.iterdir()}
    assert stored == schema_files(), "run: ./run python -m reputed.schemas schemas"
