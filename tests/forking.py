"""Start workers as copies of a process that has imported them, which saves seconds each time."""

import multiprocessing
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from stream_app.local.children import Child

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


@dataclass
class ForkedWorker(Child):
    """Its command has only the flags. With RIG in its environment, it is rigged."""

    def start(self):
        self.log.write_text("")
        arguments = list(map(str, self.command)), self.environment, self.log
        self._process = _Forked(_CONTEXT.Process(target=_run, args=arguments))


class _Forked:
    """The part of `Popen` that `Child` uses."""

    def __init__(self, process):
        process.start()
        self._process = process
        self.pid, self.terminate, self.kill = process.pid, process.terminate, process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("worker", timeout)
        return self.poll()


def _run(flags, environment, log):
    from stream_app.cli.main import main
    from tests.chaos.rigged_worker import rig

    os.setsid()
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    if "RIG" in environment:
        rig(Path(environment["RIG"]))
    main(["worker", *flags])
