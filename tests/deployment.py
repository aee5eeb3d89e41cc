"""Real workers on real servers, driven the way users drive them."""

import contextlib
import json
import re
import sys
import time
import uuid

import confluent_kafka as kafka
import httpx
import polars as pl
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from stream_app.api.listener import listen, url_of
from stream_app.kafka.topics import ensure_topics
from stream_app.local.stack import api_process, worker_process
from stream_app.settings import Settings
from tests.forking import ForkedWorker

REPUTED = [sys.executable, "-m", "stream_app"]
# A new client would load the certificates again, at every poll.
_HTTP = httpx.Client(headers={"Connection": "close"})


def eventually(read, expected=True, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        started = time.thread_time()
        if (found := read()) == expected:
            return
        # A costly read must not take the cores from what it waits for.
        time.sleep(max(0.05, 5 * (time.thread_time() - started)))
    found = read()
    assert found == expected, f"{found!r:.2000}\nis not\n{expected!r:.2000}"


@contextlib.contextmanager
def running(*children):
    with contextlib.ExitStack() as stack:
        for child in children:
            stack.callback(child.stop, kill=True)
            child.start()
        for child in children:
            child.wait_until_ready()
        yield


def all_text(directory):
    """All that the files of a state hold, decoded."""
    texts = []
    for path in directory.rglob("*.*"):
        with contextlib.suppress(FileNotFoundError):
            content = path.read_bytes()
            is_table = path.suffix == ".parquet"
            texts.append(pl.read_parquet(content).write_json() if is_table else repr(content))
    return "".join(texts)


def address(worker):
    return re.search(r"(http://\S+)/health", worker.log.read_text())[1]


def problems(worker):
    return _HTTP.get(f"{address(worker)}/ready").json()["problems"]


def metric(url, name):
    """The sum over its labels."""
    families = text_string_to_metric_families(_HTTP.get(f"{url}/metrics").text)
    return sum(sample.value for f in families for sample in f.samples if sample.name == name)


def by_service(json_output):
    return {
        row.pop("service_id"): {name: value for name, value in row.items() if name != "category"}
        for row in json.loads(json_output)
    }


class Deployment:
    def __init__(self, servers, namespace, directory):
        self.directory, self.rig = directory, directory / "rig"
        self.settings = Settings(
            kafka=servers.kafka_address,
            redis=servers.redis_url,
            namespace=namespace,
            state=directory / "state",
            partitions=3,
            refresh=0.5,
        )
        self.names = self.settings.names
        self.flags = ["--kafka", servers.kafka_address, "--redis", servers.redis_url]
        self.flags += ["--namespace", namespace]
        self.redis_url = servers.redis_url
        self.redis = Redis.from_url(servers.redis_url, decode_responses=True)
        self._workers = []

    def create_topics(self):
        return ensure_topics(self.settings)

    def new_worker(self, **changes):
        log = self.directory / f"worker-{len(self._workers)}.log"
        worker = worker_process(self.settings.model_copy(update=changes), log)
        worker = ForkedWorker(worker.name, [], log, worker.ready_mark, worker.environment)
        self._workers.append(worker)
        return worker

    def start_worker(self, *flags, rigged=False, **changes):
        worker = (self.rigged_worker if rigged else self.new_worker)(**changes)
        worker.command = [*worker.command, *flags]
        worker.start()
        worker.wait_until_ready()
        return worker

    def rigged_worker(self, **changes):
        """One that is yet to be started, whose faults are set by files in `rig`."""
        self.rig.mkdir(exist_ok=True)
        worker = self.new_worker(**changes)
        worker.environment["RIG"] = str(self.rig)
        return worker

    def start_api(self, **changes):
        """Its address."""
        settings = self.settings.model_copy(update={"http_port": 0, **changes})
        with listen(settings) as listener:
            self.api = api_process(settings, self.directory / "api.log", listener)
            self._workers.append(self.api)
            self.api.start()
            self.api.wait_until_ready()
            return url_of(listener)

    def wait_until_drained(self):
        """Until the workers have reported the topics' ends."""
        config = {"bootstrap.servers": self.settings.kafka, "group.id": self.names.namespace}
        with contextlib.closing(kafka.Consumer(config)) as monitor:
            places = [
                kafka.TopicPartition(self.names.topic(kind), number)
                for kind in ("ratings", "transactions", "catalog")
                for number in range(self.settings.partitions)
            ]

            def lag():
                committed = monitor.committed(places)
                return sum(
                    monitor.get_watermark_offsets(p)[1] - max(p.offset, 0) for p in committed
                )

            eventually(lag, 0)

    def failing_worker(self, *flags):
        """The last line of a worker that must exit with an error and no traceback."""
        worker = self.new_worker()
        worker.command = flags
        worker.start()
        assert worker._process.wait(120) == 1
        log = worker.log.read_text()
        assert "Traceback" not in log
        return log.splitlines()[-1]

    def producer(self, **config):
        return kafka.Producer({"bootstrap.servers": self.settings.kafka, **config})

    def produce(self, messages, kind="ratings", producer=None, **options):
        """Dicts go as JSON, keyed by user, with librdkafka's own partitioner."""
        if producer is None:
            producer = self.producer(**{"compression.type": "lz4"})
        for message in messages:
            key = str(message.get("user_id")) if isinstance(message, dict) else None
            value = json.dumps(message) if isinstance(message, dict) else message
            producer.produce(self.names.topic(kind), value, **{"key": key, **options})
        assert producer.flush(60) == 0

    def read(self, kind, partition=0):
        """All that a partition holds now."""
        consumer = kafka.Consumer(
            {"bootstrap.servers": self.settings.kafka, "group.id": uuid.uuid4().hex}
        )
        place = kafka.TopicPartition(self.names.topic(kind), partition, 0)
        _, end = consumer.get_watermark_offsets(place, timeout=30)
        consumer.assign([place])
        messages = consumer.consume(end, timeout=30) if end else []
        consumer.close()
        return [json.loads(message.value()) for message in messages]

    def first_offset(self, kind):
        config = {"bootstrap.servers": self.settings.kafka, "group.id": uuid.uuid4().hex}
        with contextlib.closing(kafka.Consumer(config)) as consumer:
            place = kafka.TopicPartition(self.names.topic(kind), 0)
            return consumer.get_watermark_offsets(place, timeout=30)[0]

    def hash(self, part, category="default"):
        records = self.redis.hgetall(self.names.key(category, part))
        return {name: json.loads(record) for name, record in records.items()}

    def grades(self, category="default"):
        return self.hash("grades", category)

    def keys_holding(self, text):
        """The last parts of the keys in whose names, fields or values it occurs."""
        read = {
            "hash": lambda key: [f'"{k}" {v}' for k, v in self.redis.hgetall(key).items()],
            "zset": lambda key: [f'"{k}"' for k in self.redis.zrange(key, 0, -1)],
            "set": self.redis.smembers,
            "list": lambda key: self.redis.lrange(key, 0, -1),
            "none": lambda _: [],
        }
        return {
            key.rpartition(":")[2]
            for key in self.redis.keys(f"{self.names.namespace}:*")
            if any(text in entry for entry in read[self.redis.type(key)](key))
        }

    def counts(self, category="default"):
        return {service: record["ratings"] for service, record in self.grades(category).items()}

    def delete_records(self):
        admin, topic = (
            AdminClient({"bootstrap.servers": self.settings.kafka}),
            self.names.topic("ratings"),
        )
        places = [kafka.TopicPartition(topic, number, kafka.OFFSET_END) for number in range(3)]
        for done in admin.delete_records(places).values():
            done.result()

    def empty_redis(self):
        self.redis.delete(*self.redis.keys(f"{self.names.namespace}:*"))

    def configure(self, kind, **configs):
        topic, operation = self.names.topic(kind), AlterConfigOpType.SET
        entries = [
            ConfigEntry(name.replace("_", "."), str(value), incremental_operation=operation)
            for name, value in configs.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        admin = AdminClient({"bootstrap.servers": self.settings.kafka})
        admin.incremental_alter_configs([resource])[resource].result()

    def manifests(self):
        return sorted((self.directory / "state").rglob("*.manifest.json"))

    def close(self):
        for worker in self._workers:
            worker.stop(kill=True)
            print(worker.log.read_text()[-3000:])
        self.redis.close()
