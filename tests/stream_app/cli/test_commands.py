import csv
import io
import json
import re
import socket
import subprocess

import pytest

from reputed.results import Grade
from stream_app.cli.main import main
from stream_app.settings import load_settings
from tests.deployment import REPUTED


@pytest.fixture
def ratings(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,score\nu,=1+1,5\nu,-7,4\nu,\x1b[2Jx,1\n")
    return path


def test_csv_has_the_records_fields_and_is_safe_in_a_spreadsheet(cli, ratings):
    rows = list(csv.DictReader(io.StringIO(cli("grade", ratings, "--format", "csv")[1])))
    assert list(rows[0]) == ["category", "service_id", *Grade.model_fields]
    assert [row["service_id"] for row in rows[:2]] == ["'=1+1", "-7"]


def test_an_id_cannot_steer_the_terminal(cli, ratings):
    table = cli("grade", ratings)[1]
    assert "\x1b" not in table
    assert "\\x1b[2Jx" in table


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("grade {file}.missing", "No such file"),
        ("grade {file} --scale 5:1", "LOW below HIGH"),
        ("grade {file} --method median", "'consensus'"),
        ("grade {file} --columns user_id,thing,score", "'thing' is not a field"),
        ("worker --refresh 0", "refresh"),
        ("worker --kafka nowhere", "HOST:PORT"),
        ("worker --redis http://me:hunter2@127.0.0.1", "redis://"),
        ("get x --redis redis://127.0.0.1:{port}?colour=red", "not valid"),
        ("get x --redis redis://127.0.0.1:{port}", "Cannot use Redis"),
        ("send {file} --kafka 127.0.0.1:{port}", "Cannot reach Kafka"),
        ("up --dir {file}.d --kafka-port {port}", "Cannot use port"),
    ],
)
def test_a_mistake_gets_one_clear_message(
    ratings, closed_port, capfd, caplog, monkeypatch, arguments, cause
):
    monkeypatch.setattr("stream_app.kafka.topics._CONNECT_MILLISECONDS", 300)
    with pytest.raises(SystemExit) as ending:
        main(arguments.format(file=ratings, port=closed_port).split())
    [message] = ending.value.code.splitlines()
    assert cause in message
    assert "hunter2" not in message
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_a_mistake_ends_the_process_with_its_message_alone(closed_port):
    command = [*REPUTED, "worker", "--redis", f"redis://me:hunter2@127.0.0.1:{closed_port}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    [message] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "Cannot use Redis at 127.0.0.1" in message
    assert "hunter2" not in message


def test_smst_refuses_a_category_past_its_size(cli, tmp_path):
    path = tmp_path / "many.csv"
    path.write_text("user,item,score\n" + "".join(f"u,{i},3\n" for i in range(2001)))
    assert "at most 2,000 services" in cli("grade", path, "--method", "smst")[0]


def test_flags_go_before_variables_and_those_before_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toml = 'refresh = 1\ncheckpoint = 1\npartitions = 1\n[scales]\ntraders = "-10:10"\n'
    (tmp_path / "reputed.toml").write_text(toml)
    monkeypatch.setenv("REPUTED_REFRESH", "2")
    monkeypatch.setenv("REPUTED_CHECKPOINT", "2")
    settings = load_settings(refresh="3")
    assert (settings.refresh, settings.checkpoint, settings.partitions) == (3, 2, 1)
    assert settings.scale_of("traders") == (-10, 10)

    (tmp_path / "reputed.toml").unlink()
    for name, value in settings.as_variables().items():
        monkeypatch.setenv(name, value)
    assert load_settings().model_dump() == settings.model_dump()


@pytest.mark.long
def test_the_demo_shows_live_grades_that_hold_under_attack():
    result = subprocess.run([*REPUTED, "demo", "--duration", "14"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = re.findall(r"^maple-books .*", result.stdout, re.MULTILINE)
    assert len(set(rows)) >= 3
    target = re.search(r"ATTACK: (\S+)", result.stdout)[1]
    assert f"ALERT: {target}: Too many high scores" in result.stdout
    refunder = re.search(r"REFUNDS: (\S+)", result.stdout)[1]
    assert re.search(rf"^{refunder} +2 defects", result.stdout, re.M)
    assert re.search(r"^\S+ +3 late", result.stdout, re.M)
    # Columns: service, grade, bar, score, interval, average.
    before, *_, after = (
        row.split() for row in re.findall(rf"^{target} +\d #.*", result.stdout, re.M)
    )
    assert float(after[5]) - float(before[5]) > 0.7
    assert abs(float(after[3]) - float(before[3])) < 0.25
    assert after[1] == before[1]


def test_a_ruling_on_a_rating_goes_before_one_on_its_user_and_outlasts_edits(cli, tmp_path):
    ratings, catalog = tmp_path / "ratings.csv", tmp_path / "catalog.csv"
    ratings.write_text(
        "user,item,score,date\nu,a,5,2026-05-01\nu,b,5,2026-05-01\nv,a,2,2026-05-01\n"
    )
    catalog.write_text(
        "type,user,item,status,date\nmoderation,u,,blocked,2026-01-01\nmoderation,u,b,trusted,2026-01-01\n"
    )
    rows = json.loads(
        cli("grade", ratings, "--catalog", catalog, "--method=average", "--format=json")[1]
    )
    assert {r["service_id"]: (r["score"], r["discounted"]) for r in rows} == {
        "a": (2, 1),
        "b": (5, 0),
    }
    assert (
        "Blocked by a moderator" in cli("grade", ratings, "--catalog", catalog, "--explain", "a")[1]
    )
