import contextlib
import os
import shutil
import uuid

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import datasets
from stream_app.cli.main import main
from stream_app.local.servers import LOOPBACK, Servers, free_port, local_servers, redis_server
from tests.deployment import Deployment, running
from tests.stepped import SteppedDeployment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_REQUIRED = "REPUTED_DATA_REQUIRED" in os.environ
_IN_CONTAINERS = os.environ.get("REPUTED_TEST_SERVERS") == "containers"
# The developer's own settings must not reach the tests. Ours must reach pytest's other processes.
for name in [name for name in os.environ if name.startswith("REPUTED_")]:
    if not name.startswith(("REPUTED_DATA", "REPUTED_TEST")):
        del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="Run the long tests too.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def data():
    if not datasets.DATA.is_dir():
        outcome = pytest.fail if _REQUIRED else pytest.skip
        outcome(f"no data sets in {datasets.DATA}; see docs/development.md")
    return datasets.DATA


@pytest.fixture(scope="session")
def program():
    """The path of a program from the system's packages."""

    def find(name):
        outcome = pytest.fail if _REQUIRED else pytest.skip
        return shutil.which(name) or outcome(f"{name} is not installed; see docs/development.md")

    return find


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    with _containers() if _IN_CONTAINERS else local_servers(directory) as running:
        yield running


@pytest.fixture
def stoppable_servers(servers):
    return pytest.skip("it stops the servers") if _IN_CONTAINERS else servers


@contextlib.contextmanager
def _containers():
    from testcontainers.community.kafka import KafkaContainer
    from testcontainers.community.redis import RedisContainer

    broker = KafkaContainer().with_kraft()
    broker.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
    broker.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    with broker, RedisContainer("redis:8") as redis:
        url = f"redis://{redis.get_container_host_ip()}:{redis.get_exposed_port(redis.port)}"
        yield Servers(broker.get_bootstrap_server(), url, None, None)


@pytest.fixture
def deployment(servers, tmp_path):
    """A namespace of its own on the real servers."""
    deployment = Deployment(servers, f"test-{uuid.uuid4().hex[:8]}", tmp_path)
    yield deployment
    deployment.close()


@pytest.fixture(scope="session")
def redis_alone(tmp_path_factory):
    """A real Redis, and the address of no Kafka."""
    port = free_port()
    with running(redis := redis_server(tmp_path_factory.mktemp("redis"), port)):
        yield Servers(f"{LOOPBACK}:{free_port()}", f"redis://{LOOPBACK}:{port}", None, redis)


@pytest.fixture
def stepped(redis_alone, tmp_path):
    """A namespace of its own for workers that a test steps by hand, with no broker."""
    with contextlib.closing(SteppedDeployment(redis_alone, tmp_path)) as deployment:
        yield deployment


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its exit status and standard output."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return ending.value.code, capsys.readouterr().out

    return run
