import subprocess
import sys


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
