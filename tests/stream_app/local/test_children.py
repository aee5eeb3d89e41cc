"""Starting and stopping what `up` and `demo` run."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from reputed.errors import ReputedError
from stream_app.local import children
from stream_app.local.servers import free_port
from tests.deployment import REPUTED, running


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def test_up_recovers_from_being_killed_and_down_stops_it(cli, tmp_path):
    ports = [f"--{name}-port={free_port()}" for name in ("kafka", "redis", "http")]
    left = []
    try:
        for is_killed, more in ((True, []), (False, []), (True, ["--servers-only"])):
            command = [*REPUTED, "up", "--dir", tmp_path, *ports, *more]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
                assert up.stdout.readline().startswith("ready")
                assert not alive(left)
                left = psutil.Process(up.pid).children()
                assert "reputed down" in cli("up", "--dir", tmp_path, *ports)[0]
                if is_killed:
                    up.kill()
                else:
                    assert cli("down", "--dir", tmp_path)[0] == up.wait(9) == 0
            assert bool(alive(left)) == is_killed
    finally:
        assert cli("down", "--dir", tmp_path)[0] == 0
    assert not alive(left)


def test_down_spares_a_process_that_has_since_taken_a_noted_id(cli, tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        (tmp_path / "processes").write_text(f"{other.pid} 1700000000.0\n")
        assert cli("down", "--dir", tmp_path)[0] == 0
        assert other.poll() is None
        other.communicate(b"\n")


def test_a_program_gets_all_the_time_that_it_computes_for(tmp_path, monkeypatch):
    def program(wait):
        code = f"import time\n{wait}\nprint('ready', flush=True)\ntime.sleep(60)"
        return children.Child("it", [sys.executable, "-c", code], tmp_path / "log", "ready")

    monkeypatch.setattr(children, "_START_SECONDS", 1)
    with running(busy := program("while time.process_time() < 2.5: pass")):
        assert busy.pid
    with pytest.raises(ReputedError, match="Gave up"), running(program("time.sleep(60)")):
        pass


def test_a_demo_that_fails_keeps_the_log_that_it_names(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("stream_app.local.stack._REPUTED", [sys.executable, "-c", "exit('broken')"])
    log = re.search(r"See (\S+)\.$", cli("demo", "--http-port=0")[0])[1]
    assert Path(log).read_text() == "broken\n"
