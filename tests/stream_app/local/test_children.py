"""Starting and stopping what `up` and `demo` run."""

import contextlib
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from reputed.errors import ReputedError
from reputed.lookup import Lookup
from stream_app.local.children import Child
from stream_app.local.servers import free_port
from tests.deployment import REPUTED, eventually, running


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


@contextlib.contextmanager
def up(directory, *options):
    """Yield the process once it is ready, and the flags that connect to its servers."""
    command = [*REPUTED, "up", "--dir", directory, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            ready, *flags = process.stdout.readline().split()
            assert ready == "ready:"
            yield process, flags
        finally:
            process.kill()


def assert_closed(flags):
    for port in re.findall(r":(\d+)", " ".join(flags)):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))


@pytest.mark.long
def test_up_keeps_its_data_recovers_from_being_killed_and_stops_everything(cli, tmp_path):
    directory = tmp_path / "dätä dir"
    ratings = tmp_path / "ratings.csv"

    def add_rating(flags, total):
        ratings.write_text(f"user,item,score\nuser-{total},s,4\n")
        assert cli("send", ratings, *flags)[0] == 0
        with Lookup(flags[-1]) as lookup:
            eventually(lambda: getattr(lookup.grade("s"), "ratings", None), total)

    try:
        with up(directory, "--kafka-port=0", "--redis-port=0") as (process, flags):
            children = psutil.Process(process.pid).children()
            add_rating(flags, total=1)
            process.send_signal(signal.SIGHUP)
            assert process.wait(60) == 0
        assert not alive(children)
        assert_closed(flags)

        ports = [f"--{name}-port={free_port()}" for name in ("kafka", "redis", "http")]
        with up(directory, *ports) as (process, flags):
            children = psutil.Process(process.pid).children()
            add_rating(flags, total=2)
            assert "reputed down" in cli("up", "--dir", directory, *ports)[0]
            process.kill()
        assert alive(children) == children

        with up(directory, *ports, "--servers-only") as (process, flags):
            assert not alive(children)
            children = psutil.Process(process.pid).children()
            # This sends SIGTERM.
            assert cli("down", "--dir", directory)[0] == process.wait(9) == 0
        assert not alive(children)
        assert_closed(flags)
    finally:
        assert cli("down", "--dir", directory)[0] == 0


def test_down_stops_what_a_killed_up_left_behind(cli, tmp_path):
    code = """
import os, pathlib, signal, sys
from stream_app.local.children import Child, occupy
directory = pathlib.Path(sys.argv[1])
with occupy(directory):
    child = Child("it", ["sleep", "60"], directory / "log", "")
    child.start()
    print(child.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    killed = subprocess.run([sys.executable, "-c", code, tmp_path], stdout=subprocess.PIPE)
    left = [psutil.Process(int(killed.stdout))]
    assert alive(left)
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
        return Child("it", [sys.executable, "-c", code], tmp_path / "log", "ready")

    monkeypatch.setattr("stream_app.local.children._START_SECONDS", 0.5)
    with running(busy := program("while time.process_time() < 1.25: pass")):
        assert busy.pid
    with pytest.raises(ReputedError, match="Gave up"), running(program("time.sleep(60)")):
        pass


def test_a_demo_that_fails_keeps_the_log_that_it_names(
    cli, deployment, servers, monkeypatch, tmp_path
):
    running_already = contextlib.nullcontext(servers)
    monkeypatch.setattr("stream_app.local.stack.local_servers", lambda *_: running_already)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("stream_app.local.stack._REPUTED", [sys.executable, "-c", "exit('broken')"])
    message = cli("demo", "--http-port=0", "--namespace", deployment.names.namespace)[0]
    log = re.search(r"See (\S+)\.$", message)[1]
    assert Path(log).read_text() == "broken\n"
