"""The manual's commands and examples, run as a reader would run them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from stream_app.cli.arguments import parser_of_commands
from stream_app.local.install import install_programs
from stream_app.local.stack import local_stack
from stream_app.settings import Settings
from tests.deployment import eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_examples_and_the_blocks_that_can_run(tmp_path, program):
    program("kcat")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with local_stack(Settings(http_port=0, refresh=1, checkpoint=1), tmp_path, 0, 0, True) as stack:
        kafka, redis = stack.settings.kafka, stack.settings.redis.get_secret_value()
        folders = Path(sys.executable).parent, os.environ["PATH"], install_programs().java.parent
        variables = {"PATH": ":".join(map(str, folders)), "no_proxy": "127.0.0.1"}
        variables |= os.environ | {"REPUTED_KAFKA": kafka, "REPUTED_REDIS": redis} | variables

        def run(command, *expected):
            command = command.replace("127.0.0.1:9092", kafka).replace("127.0.0.1:8000", stack.url)
            command = re.sub(r"^redis-cli", "redis-cli -u redis://127.0.0.1:6379", command)
            command = command.replace("redis://127.0.0.1:6379", redis)
            patterns = ["^" + re.escape(line).replace(r"\.\.\.", ".*") + "$" for line in expected]

            def trouble():
                options = {"cwd": tmp_path, "env": variables, "capture_output": True, "text": True}
                done = subprocess.run(command, shell=True, timeout=100, **options)
                is_shown = all(re.search(p, done.stdout, re.MULTILINE) for p in patterns)
                return None if is_shown and not done.returncode else done

            eventually(trouble, None, 15)

        for kind, name, text in (block for page in PAGES for block in blocks(page)):
            if name:
                (tmp_path / name).write_text(text)
            elif kind == "python":
                run(f"python -c {shlex.quote(text)}")
            elif kind == "console":
                for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    run(*step.splitlines())
        run("sh examples/no_library.sh", '{"grade":3,...')
        run("python examples/listing_page.py", "maple: grade ... from 15 ratings")
        run("python examples/group_dinner.py", "['thai', 'pizza', 'grill']")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_other_commands_parse_and_the_links_lead_somewhere(page):
    for _, _, text in blocks(page):
        for line in re.findall(r"^reputed (.*)", text, re.MULTILINE):
            parser_of_commands().parse_args(shlex.split(line, comments=True))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
