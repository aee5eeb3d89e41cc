"""Install each peer apart from the project, in the user's cache directory."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import platformdirs

REQUIREMENTS = {
    "als": ["implicit==0.7.3"],
    "voting": ["pref_voting==1.18.2"],
}


def command(peer: str) -> list[str]:
    """That which runs the peer's script."""
    recipe = hashlib.sha256(str(REQUIREMENTS[peer]).encode()).hexdigest()[:8]
    folder = platformdirs.user_cache_path("reputed") / "peers" / f"{peer}-{recipe}"
    python = folder / "bin" / "python"
    if not (folder / "complete").exists():
        uv = [Path(sys.executable).with_name("uv"), "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *REQUIREMENTS[peer]], check=True)
        (folder / "complete").touch()
    return [str(python), "-P", str(Path(__file__).with_name(f"{peer}.py"))]


def ask(peer: str, **arrays):
    """Give the peer's script these arrays in a file, and return the JSON that it prints."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        return json.loads(subprocess.check_output([*command(peer), file.name]))
