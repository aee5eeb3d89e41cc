"""Install each peer apart from the project, in the user's cache directory."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import platformdirs
from jgo.maven import MavenContext

from stream_app.local.install import install_programs

REQUIREMENTS = {
    "als": ["implicit==0.7.3"],
    "feast_store": ["feast[redis]"],
    "pandas_average": ["pandas", "pyarrow"],
    "pathway_average": ["pathway>=0.33,<0.34", "opentelemetry-sdk<1.39"],
    "quix_average": ["quixstreams>=3.28,<3.29"],
    "voting": ["pref_voting==1.18.2"],
}
# The newest Python that each peer has builds for, where it is not 3.14.
_PYTHONS = {"pandas_average": "3.15", "voting": "3.13"}


def command(peer: str) -> list[str]:
    """That which runs the peer's script."""
    recipe = hashlib.sha256(str(REQUIREMENTS[peer]).encode()).hexdigest()[:8]
    folder = platformdirs.user_cache_path("reputed") / "peers" / f"{peer}-{recipe}"
    python = folder / "bin" / "python"
    if not (folder / "complete").exists():
        uv = [Path(sys.executable).with_name("uv"), "--quiet"]
        version = _PYTHONS.get(peer, "3.14")
        subprocess.run([*uv, "venv", "--clear", "--python", version, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *REQUIREMENTS[peer]], check=True)
        (folder / "complete").touch()
    return [str(python), "-P", str(Path(__file__).with_name(f"{peer}.py"))]


def kafka_streams() -> list[str]:
    """Its Kafka client and Jackson are among the local broker's jars."""
    programs, cache = (
        install_programs(),
        platformdirs.user_cache_path("reputed") / "peers" / "maven",
    )
    project = MavenContext(repo_cache=cache, local_repos=[]).project(
        "org.apache.kafka", "kafka-streams"
    )
    classpath = f"{project.at_version('4.4.0').artifact().resolve()}:{programs.classpath}"
    options = ["-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    return [programs.java, *options, "-cp", classpath, Path(__file__).with_name("Average.java")]


def answer(command, *arguments):
    """The JSON on the last line that it prints."""
    with tempfile.TemporaryDirectory() as scratch:
        line = [*map(str, (*command, *arguments))]
        output = subprocess.check_output(line, cwd=scratch, timeout=900)
    return json.loads(output.splitlines()[-1])


def ask(peer: str, **arrays):
    """Give the peer's script these arrays in a file, and return the JSON that it prints."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        return answer(command(peer), file.name)
