"""Measure the memory and processor time of a worker together with its child processes."""

import contextlib
import threading
import time
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.1


class Usage:
    """While it is open, this samples a worker's memory for its peak. It needs Linux."""

    def __init__(self, pid: int) -> None:
        self._worker = psutil.Process(pid)
        self._shared_before = psutil.virtual_memory().shared
        self._closing = threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self.peak_gigabytes = 0.0

    def __enter__(self) -> Usage:
        self._sampler.start()
        return self

    def __exit__(self, *_) -> None:
        self._closing.set()
        self._sampler.join()

    def gigabytes(self) -> float:
        """A page that several processes share counts once, even while none of them maps it."""
        total = psutil.virtual_memory().shared - self._shared_before
        for process in self._processes():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
                own = (line for line in lines if line.startswith(("Pss_Anon:", "Pss_File:")))
                total += 1024 * sum(int(line.split()[1]) for line in own)
        return total / 1e9

    def open_files(self) -> int:
        return self._worker.num_fds()

    def percent_of_a_core(self, seconds: float) -> float:
        before = self._processor_seconds()
        time.sleep(seconds)
        return 100 * (self._processor_seconds() - before) / seconds

    def _processor_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def _processes(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            return [self._worker, *self._worker.children(recursive=True)]
        return []

    def _sample(self) -> None:
        while not self._closing.wait(_SAMPLE_SECONDS):
            self.peak_gigabytes = max(self.peak_gigabytes, self.gigabytes())
