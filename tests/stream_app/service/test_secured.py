"""Servers as they are run in production: behind TLS and passwords, replicated, and on S3."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from pydantic import SecretStr
from redis import Redis

from reputed import Console, KafkaSecurity, NotFoundError, Producer, UnavailableError
from reputed.questions import Ratings
from stream_app.kafka.topics import ensure_topics
from stream_app.local.children import Child
from stream_app.local.install import install_programs
from stream_app.local.servers import LOOPBACK, free_port, kafka_node, redis_server
from stream_app.storage.store import open_store
from tests.deployment import eventually, running
from tests.events import rating

SECRET = "hunter2-hunter2"
CATEGORIES = ["a", "b", "c", 'odd {x}:"\n🙂']


@pytest.fixture
def pem(tmp_path):
    """A key with a certificate for loopback that signs itself."""
    key, certificate, both = (tmp_path / name for name in ("key", "certificate", "both.pem"))
    options = (
        f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{LOOPBACK}"
    )
    openssl = install_programs().redis_server.with_name("openssl")
    subprocess.run(
        [openssl, *options.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    both.write_text(key.read_text() + certificate.read_text())
    return both


def send_and_check(settings, users):
    where = {"namespace": settings.namespace}
    with Producer(settings.kafka, security=settings.kafka_security, **where) as producer:
        producer.send(*(rating(users, "s", 3, category=name) for name in CATEGORIES))

    def counts():
        with (
            contextlib.suppress(UnavailableError, NotFoundError, AttributeError),
            Console(settings.redis.get_secret_value(), **where, patience=3) as console,
        ):
            listed = {console.page(Ratings(service="s", category=c)).total for c in CATEGORIES}
            return listed | {console.top(1, name).get("s").ratings for name in CATEGORIES}

    eventually(counts, {users})


def test_kafka_with_sasl_and_tls_and_redis_with_a_password_and_tls(deployment, tmp_path, pem):
    port, controller, redis_port = free_port(), f"{LOOPBACK}:{free_port()}", free_port()
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    login = f'{module} required username="me" password="{SECRET}" user_me="{SECRET}";'
    properties = {
        "listeners": f"SASL_SSL://{LOOPBACK}:{port},CONTROLLER://{controller}",
        "advertised.listeners": f"SASL_SSL://{LOOPBACK}:{port}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
        **{f"ssl.{store}.location": pem for store in ("keystore", "truststore")},
    }
    tls = (
        f"--tls-port {redis_port} --tls-cert-file {pem} --tls-key-file {pem} --tls-auth-clients no"
    )
    redis = redis_server(tmp_path, 0, *tls.split(), "--requirepass", SECRET)
    changes = {
        "kafka": f"{LOOPBACK}:{port}",
        "kafka_ca": pem,
        "kafka_certificate": pem,
        "kafka_user": "me",
        "kafka_password": SecretStr(SECRET),
        "redis": SecretStr(f"rediss://:{SECRET}@{LOOPBACK}:{redis_port}?ssl_ca_certs={pem}"),
    }
    with running(kafka_node(tmp_path / "node", port, properties), redis):
        worker = deployment.start_worker(**changes)
        send_and_check(deployment.settings.model_copy(update=changes), 1)
        redis.stop()
        eventually(lambda: "Redis at" in worker.log.read_text())
        assert SECRET not in worker.log.read_text()
        wrong = changes | {"kafka_password": SecretStr("wrong-secret")}
        with pytest.raises(UnavailableError, match="SASL") as refusal:
            ensure_topics(deployment.settings.model_copy(update=wrong))
        assert "wrong-secret" not in str(refusal.value)


def test_a_login_turns_tls_on():
    assert KafkaSecurity(user="me", password=SECRET).options()["security_protocol"] == "SASL_SSL"
    assert SECRET not in repr(KafkaSecurity(user="me", password=SECRET))


def test_redis_behind_sentinel_fails_over(deployment, tmp_path):
    first, second, port = (free_port() for _ in range(3))
    login = ["--requirepass", SECRET, "--masterauth", SECRET, "--repl-diskless-sync-delay", "0"]
    master = redis_server(tmp_path / "first", first, *login)
    replica = redis_server(tmp_path / "second", second, *login, "--replicaof", LOOPBACK, str(first))
    (config := tmp_path / "sentinel.conf").write_text(
        f"port {port}\nbind {LOOPBACK}\nrequirepass {SECRET}\n"
        f"sentinel monitor main {LOOPBACK} {first} 1\nsentinel auth-pass main {SECRET}\n"
        "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000\n"
    )
    sentinel = Child(
        "Sentinel", [master.command[0], config, "--sentinel"], tmp_path / "log", "+slave"
    )
    url = SecretStr(f"redis+sentinel://:{SECRET}@{LOOPBACK}:{port}/main")
    with running(master, replica), running(sentinel):
        deployment.start_worker(redis=url)
        send_and_check(settings := deployment.settings.model_copy(update={"redis": url}), 1)
        master.stop(kill=True)
        send_and_check(settings, 2)


def test_get_needs_only_the_right_to_read_redis(deployment, tmp_path, cli):
    port = free_port()
    reader = "--user", "reader", "on", f">{SECRET}", "~*", "+@read", "+@connection"
    with running(redis_server(tmp_path / "redis", port, *reader)):
        url = SecretStr(f"redis://{LOOPBACK}:{port}")
        deployment.start_worker(redis=url)
        send_and_check(deployment.settings.model_copy(update={"redis": url}), 1)
        deployment.produce([rating(1, "only", 3, category="a")])
        flags = *deployment.flags, "--redis", f"redis://reader:{SECRET}@{LOOPBACK}:{port}"
        eventually(lambda: cli("get", "only", *flags)[0], 0)


def test_a_worker_that_may_use_no_channel_still_grades(deployment, tmp_path):
    port = free_port()
    user = "--user", "worker", "on", f">{SECRET}", "~*", "+@all"
    with running(redis_server(tmp_path / "redis", port, *user)):
        url = f"redis://worker:{SECRET}@{LOOPBACK}:{port}"
        worker = deployment.start_worker(redis=SecretStr(url))
        deployment.produce([rating(1, "s", 3)])
        with Console(url, namespace=deployment.names.namespace) as console:
            eventually(lambda: bool(console.grade("s")))
            with pytest.raises(UnavailableError, match="permissions"):
                console.page(Ratings(service="s"))
        assert "until Redis's ACL allows" in worker.log.read_text()


def test_redis_cluster(deployment, tmp_path, cli):
    ports = {free_port(): free_port() for _ in range(3)}
    nodes = [
        redis_server(
            tmp_path / str(port), port, "--cluster-enabled", "yes", "--cluster-port", str(bus)
        )
        for port, bus in ports.items()
    ]
    with running(*nodes):
        create = [Path(nodes[0].command[0]).with_name("redis-cli"), "--cluster", "create"]
        addresses = [f"{LOOPBACK}:{port}" for port in ports]
        subprocess.run([*create, *addresses, "--cluster-yes"], check=True, capture_output=True)
        eventually(
            lambda: {Redis(LOOPBACK, p).cluster("info")["cluster_state"] for p in ports}, {"ok"}
        )
        url = f"redis+cluster://{','.join(addresses)}"
        deployment.start_worker(redis=SecretStr(url), checkpoint=0.3)
        deployment.produce([rating(1, "s", 3, category="}x"), rating("gone", "s", 3, category="a")])
        assert cli("erase", "gone", "--wait=90", *deployment.flags, "--redis", url)[0] == 0
        send_and_check(deployment.settings.model_copy(update={"redis": SecretStr(url)}), 1)
        assert "Redis Cluster" in deployment.read("dead-letters")[0]["reason"]
        assert cli("get", "s", "--category=a", *deployment.flags, "--redis", url)[0] == 0
        assert "  a: grade" in cli("get", "s", "--overall", *deployment.flags, "--redis", url)[1]


@pytest.mark.long
def test_state_in_s3(deployment, s3, cli, monkeypatch, tmp_path):
    settings = deployment.settings.model_copy(update={"state": s3})
    store = open_store(settings, "trial")
    assert (store.create("a", b"1"), store.create("a", b"2"), store.read("a")) == (
        True,
        False,
        b"1",
    )
    worker = deployment.start_worker(state=s3, checkpoint=0.2)
    send_and_check(settings, 1)
    worker.stop()
    deployment.delete_records()
    worker = deployment.start_worker(state=s3)
    send_and_check(settings, 2)
    worker.stop()
    assert "8 events" in cli("export", tmp_path / "out", "--state", s3, *deployment.flags)[1]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    message = deployment.failing_worker("--state", s3)
    assert "AWS_*" in message
    assert "wrong-secret" not in message
