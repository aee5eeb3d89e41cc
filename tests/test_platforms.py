"""What other systems lack, taken away from a fresh interpreter."""

import os
import subprocess
import sys


def run(code, **variables):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | variables)


def test_many_services_are_graded_with_no_sched_getaffinity():
    run(
        "import os; del os.sched_getaffinity; os.process_cpu_count = os.cpu_count\n"
        "from tests.events import graded, rating\n"
        "assert len(graded([rating(1, s, 3) for s in range(2500)])) == 2500"
    )


def test_kernels_run_with_nowhere_to_cache_them():
    run(
        "import numpy, stream_app.cli.worker\n"
        "from workers.arrays import group_starts\n"
        "assert group_starts(numpy.array([1, 1]), 2).tolist() == [0, 0, 2]",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=f"{os.devnull}/none",
    )
