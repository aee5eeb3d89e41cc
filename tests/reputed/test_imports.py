import subprocess
import sys


def test_the_library_loads_nothing_heavy():
    script = "import sys; from reputed import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "reputed.lookup" in loaded
    assert not {"faust", "numba", "numpy", "polars", "sklearn"}.intersection(loaded)
