import subprocess
import sys

import pytest


def test_the_library_loads_nothing_heavy():
    script = "import sys; from reputed import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "reputed.lookup" in loaded
    assert not {"faust", "numba", "numpy", "polars", "sklearn"}.intersection(loaded)


def test_the_settings_name_the_methods_without_loading_them():
    script = "import sys, stream_app.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "workers.method_names" in loaded
    assert not {"numba", "numpy", "sklearn"}.intersection(loaded)


@pytest.mark.parametrize(
    ("command", "unwanted"), [("grade", "sklearn"), ("send", "numba"), ("choose", "numpy")]
)
def test_a_commands_lazy_imports_stay_lazy(command, unwanted):
    script = f"import sys, stream_app.cli.{command}; print(*sys.modules)"
    assert (
        unwanted not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
