"""Trip wires for a worker, which are set by making files in the folder $RIG.

kill-STEP, freeze-STEP: the next worker to reach that step takes the file and signals itself.
kill-job-JOB, freeze-job-JOB: so does the next job process that runs that job.
crash-JOB: the job raises while the file is there.   slow-kafka: sends take three seconds.
stuck-consumer: Faust's consumer thread never stops.
no-fence, no-confirm: break a guarantee on purpose, to show that the harness notices.
"""

import asyncio
import os
import re
import signal

from aiokafka import AIOKafkaProducer

from stream_app.engine.grading import completion, refresh, rescoring
from stream_app.engine.profiles import profiler
from stream_app.engine.recommendations.fitting import TrainingSet
from stream_app.engine.recommendations.user_batch import UserBatch
from stream_app.engine.state.ledger import Ledger
from stream_app.kafka import faust_driver
from stream_app.service import exiting
from stream_app.service.publishing import fence
from stream_app.service.publishing.diff import Diff
from stream_app.service.publishing.notifier import Notifier
from stream_app.service.router import Router
from stream_app.storage import parts
from stream_app.storage.checkpoints import Checkpoints
from stream_app.storage.directory import Directory
from stream_app.storage.review_examples import SharedReviewExamples
from workers.grading import methods
from workers.grading.consensus import Consensus

POISON = "poison"
"""Applying an event of this user raises, halfway through."""
STEPS = {
    "apply": (Ledger, "apply"),
    "confirm": (Router, "confirm"),
    "part": (parts, "write_part"),
    "manifest": (Checkpoints, "_commit"),
    "sweep": (Directory, "delete"),
    "changes": (Notifier, "changes"),
    "announce": (Notifier, "announce"),
    "publish": (fence.Fence, "write"),
}
IN_JOB_PROCESS = {
    "refresh": (methods, "fit"),
    "retrain": (profiler, "train"),
    "resegment": (TrainingSet, "of"),
}
JOBS = {
    **IN_JOB_PROCESS,
    "lists": (UserBatch, "lists"),
    "measure": (profiler, "measure"),
    "rescore": (Consensus, "score"),
    "explain": (completion, "with_explanations"),
    "snapshot": (refresh, "copy_ratings"),
    "copy": (rescoring, "copy_ratings"),
    "writes": (Diff, "since_last"),
    "checkpoint": (Ledger, "events_to_keep"),
    "examples": (SharedReviewExamples, "sync"),
}


def wrap(owner, name, before, after=lambda *_: None):
    original = getattr(owner, name)

    def plain(*arguments, **options):
        before(*arguments)
        result = original(*arguments, **options)
        after(*arguments)
        return result

    async def awaited(*arguments, **options):
        before(*arguments)
        result = await original(*arguments, **options)
        after(*arguments)
        return result

    setattr(owner, name, awaited if asyncio.iscoroutinefunction(original) else plain)


def fail_on_poison(_, layout, events):
    if "user_id" in events and (events["user_id"] == POISON).any():
        raise RuntimeError("a planted bug that one record sets off")


def rig(folder):
    worker = os.getpid()

    def trip(step):
        def check(*arguments):
            if step.endswith("publish") and not any(
                command.part == "grades" for _, some in arguments[1] for command in some
            ):
                return
            if step.startswith("job-") and os.getpid() == worker:
                return  # The worker is only warming up.
            if step.endswith("announce") and not arguments[1]:
                return
            for verb, number in (("kill", signal.SIGKILL), ("freeze", signal.SIGSTOP)):
                try:
                    (folder / f"{verb}-{step}").unlink()
                    os.kill(os.getpid(), number)
                except FileNotFoundError:
                    pass

        return check

    def crash(job):
        def check(*_):
            if (folder / f"crash-{job}").exists():
                raise RuntimeError(f"a planted crash of {job}")

        return check

    if (folder / "no-fence").exists():
        fence._SCRIPT = re.sub(r"if .* then return 0 end", "", fence._SCRIPT)
    if (folder / "stuck-consumer").exists():
        faust_driver._Thread.on_thread_stop = lambda _: asyncio.Event().wait()
        exiting.STOP_SECONDS = 0.5
    if (folder / "no-confirm").exists():
        Router.confirm = lambda _: asyncio.sleep(0)
    for step, place in STEPS.items():
        wrap(*place, trip(f"before-{step}"), trip(f"after-{step}"))
    for job, place in IN_JOB_PROCESS.items():
        wrap(*place, trip(f"job-{job}"))
    for job, place in JOBS.items():
        wrap(*place, crash(job))
    wrap(Ledger, "apply", lambda *_: None, fail_on_poison)
    send = AIOKafkaProducer.send_batch

    async def send_batch(*arguments, **options):
        async def late():
            await asyncio.sleep(3)
            return await (await send(*arguments, **options))

        if (folder / "slow-kafka").exists():
            return asyncio.ensure_future(late())
        return await send(*arguments, **options)

    AIOKafkaProducer.send_batch = send_batch
