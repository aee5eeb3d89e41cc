"""No container is run. The same commands and settings are, with loopback addresses."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from stream_app.local.children import Child
from stream_app.local.install import install_package, install_programs
from stream_app.local.servers import LOOPBACK, free_port, kafka_node, redis_server
from tests.deployment import REPUTED, eventually, running
from tests.events import rating

ROOT = Path(__file__).parents[2]
KEY = "an-admin-key-0123456789"


@pytest.fixture
def promtool(program):
    path = program("promtool")
    return lambda *arguments, **options: subprocess.run([path, *arguments], check=True, **options)


def test_the_alert_rules_fire_when_they_should(promtool):
    promtool("check", "config", ROOT / "deploy/prometheus/prometheus.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def compose_services(directory, settings):
    compose = next(install_package("docker-compose").parent.rglob("docker-compose"))
    shutil.copy(ROOT / "docker-compose.yml", directory)
    (directory / ".env").write_text("".join(f"{name}={v}\n" for name, v in settings.items()))
    config = subprocess.check_output([compose, "config", "--format=json"], cwd=directory)
    return json.loads(config)["services"]


def test_compose_passes_on_every_setting_and_invents_no_scale(tmp_path):
    settings = {"REPUTED_METHOD": "beta", "REPUTED_NAMESPACE": "mine", "REPUTED_KAFKA": "own:1"}
    services = compose_services(tmp_path, settings)
    for name in ("worker", "api"):
        assert settings.items() <= services[name]["environment"].items()
        assert "REPUTED_SCALE" not in services[name]["environment"]


@pytest.mark.long
def test_the_compose_file_works_without_its_containers(tmp_path, promtool):
    services = compose_services(tmp_path, {"REPUTED_ADMIN_KEYS": KEY})
    environment = os.environ | {"REPUTED_STATE": str(tmp_path)}
    assert all("healthcheck" in service for service in services.values())
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", ())} == {LOOPBACK}
    ports = {port: str(free_port()) for port in ("19092", "9092", "9093", "6379")}
    web = {name: str(free_port()) for name in ("worker", "api")}

    def here(name):
        text = re.sub(r"0\.0\.0\.0|(kafka|redis)(?=:\d{4})", LOOPBACK, json.dumps(services[name]))
        moved = ports | {"8000": web.get(name)}
        return json.loads(re.sub(r"\b(19092|909[23]|6379|8000)\b", lambda m: moved[m[0]], text))

    properties = {
        name.lower().removeprefix("kafka_").replace("_", "."): value
        for name, value in here("kafka")["environment"].items()
        if name != "KAFKA_LOG_DIRS"
    }
    redis = redis_server(tmp_path, ports["6379"], *services["redis"]["command"][1:])
    ours = [
        Child(
            name,
            [*REPUTED, *s["command"]],
            tmp_path / name,
            "ready",
            environment | s["environment"],
        )
        for name, s in ((name, here(name)) for name in web)
    ]
    with running(kafka_node(tmp_path, 0, properties), redis), running(*ours):
        programs = {"python": sys.executable}
        programs["redis-cli"] = install_programs().redis_server.with_name("redis-cli")
        for name in (*web, "redis"):
            _, program, *arguments = here(name)["healthcheck"]["test"]
            subprocess.run([programs[program], *arguments], check=True)
        api, headers = f"http://{LOOPBACK}:{web['api']}", {"authorization": f"Bearer {KEY}"}
        httpx.post(f"{api}/v1/ratings", json=rating(1, "s", 3), headers=headers)
        eventually(lambda: len(httpx.get(f"{api}/v1/top", headers=headers).json()), 1)
        metrics = [httpx.get(f"http://{LOOPBACK}:{port}/metrics").text for port in web.values()]
    for text in metrics:
        promtool("check", "metrics", input=text.encode())
    assert 'reputed_events_total{topic="ratings"} 1.0' in metrics[0]
    watchers = "deploy/prometheus/alerts.yml", "deploy/grafana/dashboards/reputed.json"
    used = set(re.findall(r"reputed_\w+", "".join((ROOT / path).read_text() for path in watchers)))
    assert used <= set(re.findall(r"^\w+", "".join(metrics), re.MULTILINE))
    assert all(json.loads(line)["level"] for line in ours[0].log.read_text().splitlines())
