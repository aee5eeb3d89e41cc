"""Brokers as others run them: older, quick to delete, behind ACLs and behind OAuth."""

import base64
import contextlib
import json
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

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
from stream_app.local.children import Child
from stream_app.local.install import install_programs
from stream_app.local.servers import LOOPBACK, free_port, kafka_node
from tests.deployment import Deployment, eventually, problems
from tests.events import rating

SECURITY = "org.apache.kafka.common.security"
PROTOCOLS = "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
# Kafka 3.6 ignores the second, and deletes nothing in its first 30 seconds.
QUICK_TO_DELETE = {"log.retention.check.interval.ms": 200, "log.initial.task.delay.ms": 0}
SECURED = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS;User:token-holder",
    "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
        f'{SECURITY}.plain.PlainLoginModule required user_me="secret";'
    ),
    "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": (
        f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="kafka";'
    ),
}


class Broker(NamedTuple):
    """A broker has an open listener and, if it was given SASL mechanisms, a secured one."""

    node: Child
    plain: str
    secured: str


@contextlib.contextmanager
def starting(directory, properties, pins=None):
    plain, secured, controller = (f"{LOOPBACK}:{free_port()}" for _ in range(3))
    listeners = f"PLAINTEXT://{plain}"
    if "sasl.enabled.mechanisms" in properties:
        listeners += f",SASL_PLAINTEXT://{secured}"
    addresses = {
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": PROTOCOLS,
        "controller.quorum.voters": f"1@{controller}",
    }
    node = kafka_node(directory, 0, addresses | properties, programs=install_programs(pins))
    node.start()
    try:
        yield Broker(node, plain, secured)
    finally:
        node.stop(kill=True)


@pytest.fixture(scope="module", autouse=True)
def old_broker(tmp_path_factory):
    """It starts first and is used last, so that its 30 seconds pass during the other tests."""
    pins = Path(__file__).with_name("kafka_3_6_jars.txt").read_text()
    with starting(tmp_path_factory.mktemp("old"), QUICK_TO_DELETE, pins) as broker:
        yield broker


@pytest.fixture(scope="module")
def new_broker(tmp_path_factory):
    with starting(tmp_path_factory.mktemp("new"), QUICK_TO_DELETE | SECURED) as broker:
        yield broker


@pytest.fixture
def deploy(servers, tmp_path):
    """Return a function that gives a namespace of its own on a broker."""
    with contextlib.ExitStack() as stack:

        def on(broker):
            broker.node.wait_until_ready()
            theirs = replace(servers, kafka_address=broker.plain)
            deployment = Deployment(theirs, tmp_path.name, tmp_path)
            return stack.enter_context(contextlib.closing(deployment))

        yield on


def test_a_worker_needs_only_the_documented_acls(deploy, new_broker):
    deployment = deploy(new_broker)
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
    me = {"kafka": new_broker.secured, "kafka_tls": False, "kafka_user": "me"}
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
            claims = {"sub": "token-holder", "iat": time.time() - 9, "exp": time.time() + 60}
            grant = {"access_token": f"{part({'alg': 'none'})}.{part(claims)}.", "expires_in": 2}
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps(grant).encode())

    with HTTPServer((LOOPBACK, 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{LOOPBACK}:{server.server_port}/token"
        server.shutdown()


def test_oauthbearer(deploy, new_broker, token_url):
    deployment = deploy(new_broker)
    secured = new_broker.secured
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


@pytest.mark.parametrize("broker", ["new_broker", "old_broker"], ids=["4", "3.6"])
def test_history_outlasts_the_retention_while_no_worker_runs(
    request, deploy, cli, tmp_path, broker
):
    deployment = deploy(request.getfixturevalue(broker))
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
