"""Edits and retractions through a real Kafka."""

import json
import time

import httpx

from reputed import Producer
from tests.deployment import address, by_service, eventually, metric
from tests.events import rating
from tests.versions import T, cases


def stars(records):
    return {service: record["stars"] for service, record in records.items()}


def test_stream_replay_export_and_file_agree(deployment, cli, tmp_path):
    table = cases(time.time())
    events = [event for some, _ in table.values() for event in some]
    expected = {name: score for name, (_, score) in table.items() if score}
    worker, api = deployment.start_worker(), deployment.start_api()

    def within(category):
        return [event | {"category": category} for event in events]

    # Each version reaches its home by another way.
    producer = deployment.producer()
    for number, event in enumerate(within("scattered")):
        deployment.produce([event], producer=producer, partition=number % 3)
        time.sleep(0.002)
    deployment.produce(within("at once"))
    with Producer(deployment.settings.kafka, namespace=deployment.names.namespace) as ours:
        ours.send(*within("library"))
    assert httpx.post(f"{api}/v1/ratings", json=within("api")).status_code == 202
    (path := tmp_path / "file.jsonl").write_text("\n".join(map(json.dumps, within("file"))))
    assert cli("send", path, *deployment.flags)[0] == 0
    categories = ["scattered", "at once", "library", "api", "file"]

    def shown():
        return {category: stars(deployment.grades(category)) for category in categories}

    eventually(shown, dict.fromkeys(categories, expected))
    assert metric(address(worker), "reputed_outdated_events_total") >= 4 * 4
    eventually(lambda: "  0 events lost" not in cli("status", *deployment.flags)[1])
    assert stars(by_service(cli("grade", path, "--format=json")[1])) == expected

    worker.stop()
    state = ["--state", deployment.settings.state, *deployment.flags]
    assert cli("export", tmp_path / "out", *state)[0] == 0
    rows = json.loads(cli("grade", tmp_path / "out" / "ratings.jsonl", "--format=json")[1])
    assert sorted((r["service_id"], r["stars"]) for r in rows) == sorted([*expected.items()] * 5)

    deployment.empty_redis()
    deployment.start_worker(state=tmp_path / "replay")
    eventually(shown, dict.fromkeys(categories, expected))

    deployment.produce([rating("u", "dated", 5, time=T, category="file")])
    eventually(lambda: "dated" in deployment.grades("file"))
    (path := tmp_path / "gone.csv").write_text("user,item,category,retracted\nu,dated,file,yes\n")
    assert cli("send", path, *deployment.flags)[0] == 0
    eventually(shown, dict.fromkeys(categories, expected))
