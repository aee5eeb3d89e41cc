import asyncio
import contextlib

import pytest

from stream_app.service import exiting


def test_a_task_that_ignores_its_cancellation_does_not_hold_back_the_error(monkeypatch):
    monkeypatch.setattr(exiting, "_LEFTOVER_SECONDS", 0.01)
    tasks = []

    async def stubborn():
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async def work():
        tasks.extend(map(asyncio.create_task, [stubborn(), asyncio.Event().wait()]))
        await asyncio.sleep(0)
        raise KeyError

    with pytest.raises(KeyError):
        exiting.run_to_end(work())
    assert [task.cancelled() for task in tasks] == [False, True]
