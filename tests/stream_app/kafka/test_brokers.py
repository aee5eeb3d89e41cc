"""Brokers as others run them: older, quick to delete, behind ACLs and behind OAuth."""

import base64
import contextlib
import json
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from pydantic import SecretStr

from reputed import Producer, ReputedError
from reputed.names import INPUTS, OUTPUTS
from stream_app.kafka.topics import check_unchanged, ensure_topics
from stream_app.local.install import install_programs
from stream_app.local.servers import LOOPBACK, free_port, kafka_node
from tests.deployment import Deployment, eventually, problems, running
from tests.events import rating

SECURITY = "org.apache.kafka.common.security"
PROTOCOLS = "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"


@pytest.fixture
def own_broker(servers, tmp_path):
    """Start a broker, and return a deployment on it. `secured` is a second listener's protocol."""
    with contextlib.ExitStack() as stack:

        def start(properties, pins=None, secured=None):
            plain, other, controller = (f"{LOOPBACK}:{free_port()}" for _ in range(3))
            listeners = f"PLAINTEXT://{plain}" + (f",{secured}://{other}" if secured else "")
            addresses = {
                "listeners": f"{listeners},CONTROLLER://{controller}",
                "advertised.listeners": listeners,
                "listener.security.protocol.map": PROTOCOLS,
                "controller.quorum.voters": f"1@{controller}",
            }
            programs = install_programs(pins)
            node = kafka_node(tmp_path / "node", 0, addresses | properties, programs=programs)
            stack.enter_context(running(node))
            deployment = Deployment(replace(servers, kafka_address=plain), tmp_path.name, tmp_path)
            return stack.enter_context(contextlib.closing(deployment)), other

        yield start


@pytest.mark.parametrize("version", ["3.6", "4"])
def test_history_outlasts_the_retention_while_no_worker_runs(own_broker, cli, tmp_path, version):
    pins = Path(__file__).with_name("kafka_3_6_jars.txt").read_text() if version == "3.6" else None
    quick = {"log.retention.check.interval.ms": 200, "log.initial.task.delay.ms": 0}
    deployment, _ = own_broker(quick, pins)
    admin = AdminClient({"bootstrap.servers": deployment.settings.kafka})
    # One was made by an earlier release, and one is left so, to show when Kafka has deleted.
    for kind in ("transactions", "control"):
        admin.create_topics([topic := NewTopic(deployment.names.topic(kind), 3)])[
            topic.topic
        ].result()
    deployment.create_topics()
    deal = {"transaction_id": 1, "user_id": 1, "service_id": "sold", "outcome": "completed"}
    events = {"ratings": rating(1, "s", 3), "transactions": deal, "control": {}}
    for kind, event in events.items():
        deployment.produce([event], kind, timestamp=1_500_000_000_000, partition=0)
    eventually(lambda: deployment.first_offset("control"), 1)
    time.sleep(1)

    worker = deployment.start_worker(checkpoint=0.2)
    eventually(deployment.counts, {"s": 1, "sold": 0})
    assert {record["as_of"] for record in deployment.grades().values()} == {"2017-07-14T02:40:00Z"}
    (path := tmp_path / "ratings.csv").write_text("user,item,score\n2,s,4\n")
    assert cli("send", path, *deployment.flags)[0] == 0
    assert cli("erase", "1", "--wait=60", *deployment.flags)[0] == 0
    worker.stop()
    deployment.empty_redis()
    deployment.start_worker()
    eventually(deployment.counts, {"s": 1})


def test_a_worker_needs_only_the_documented_acls(own_broker, cli):
    login = f'{SECURITY}.plain.PlainLoginModule required user_me="secret";'
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
    }
    deployment, secured = own_broker(properties, secured="SASL_PLAINTEXT")
    topology, names = deployment.create_topics(), deployment.names
    rights = [(ResourceType.GROUP, names.namespace, AclOperation.READ)]
    rights += [(ResourceType.TOPIC, names.topic(kind), AclOperation.READ) for kind in INPUTS]
    rights += [(ResourceType.TOPIC, names.topic(k), AclOperation.WRITE) for k in INPUTS + OUTPUTS]
    bindings = [
        AclBinding(
            kind, name, ResourcePatternType.LITERAL, "User:me", "*", may, AclPermissionType.ALLOW
        )
        for kind, name, may in rights
    ]
    admin = AdminClient({"bootstrap.servers": deployment.settings.kafka})
    for done in admin.create_acls(bindings).values():
        done.result()
    me = {"kafka": secured, "kafka_tls": False, "kafka_user": "me"}
    me["kafka_password"] = SecretStr("secret")
    worker = deployment.start_worker(**me)
    deployment.produce([*(rating(u, "s", 3) for u in range(9)), b"junk"])
    eventually(deployment.counts, {"s": 9})
    eventually(lambda: len(deployment.read("dead-letters")), 1)
    check_unchanged(deployment.settings.model_copy(update=me), topology)
    assert "does not let us read" in worker.log.read_text()
    assert problems(worker) == []


@pytest.fixture
def token_url():
    """Gives the client `me` tokens that Kafka's validator for tests accepts."""

    def part(fields):
        return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["content-length"]))
            login = self.headers["authorization"].removeprefix("Basic ")
            if (base64.b64decode(login), form) != (
                b"me:secret",
                b"grant_type=client_credentials&scope=kafka",
            ):
                return self.send_error(401)
            claims = {"sub": "me", "iat": time.time() - 9, "exp": time.time() + 60}
            grant = {"access_token": f"{part({'alg': 'none'})}.{part(claims)}.", "expires_in": 2}
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps(grant).encode())

    with HTTPServer((LOOPBACK, 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{LOOPBACK}:{server.server_port}/token"
        server.shutdown()


def test_oauthbearer(own_broker, token_url):
    module = f"{SECURITY}.oauthbearer.OAuthBearerLoginModule"
    login = f'{module} required unsecuredLoginStringClaim_sub="kafka";'
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": login,
    }
    deployment, secured = own_broker(properties, secured="SASL_PLAINTEXT")
    me = {"kafka": secured, "kafka_tls": False, "kafka_mechanism": "OAUTHBEARER"}
    me |= {"kafka_user": "me", "kafka_password": SecretStr("secret")}
    me |= {"kafka_token_url": token_url, "kafka_scope": "kafka"}
    deployment.start_worker(**me)
    settings = deployment.settings.model_copy(update=me)
    with Producer(secured, namespace=settings.namespace, security=settings.kafka_security) as ours:
        ours.send(rating(1, "s", 3))
    eventually(deployment.counts, {"s": 1})
    wrong = settings.model_copy(update={"kafka_password": SecretStr("wrong-secret")})
    with pytest.raises(ReputedError, match=r"No SASL token.*401") as refusal:
        ensure_topics(wrong)
    assert "wrong-secret" not in str(refusal.value)
