"""The library, the HTTP API and the quick commands, on a worker that has nothing to do."""

import asyncio
import json
import random
import time
from urllib.parse import urlsplit

import aiohttp
import numpy as np

from benchmarks import workload
from benchmarks.commands import REPUTED, seconds_of
from benchmarks.ingest import backlog_of, per_second
from benchmarks.peers.environments import answer, command
from benchmarks.report import Row
from benchmarks.usage import Usage
from benchmarks.watching import Drain
from reputed import Lookup
from stream_app.api.listener import listen, url_of
from stream_app.local.stack import api_process

_SECONDS = 5


def lookups():
    frame = workload.ratings(200_000, 20_000, 5_000)
    services = frame["service_id"].unique().to_list()
    with backlog_of(frame) as (settings, directory):
        url = settings.redis.get_secret_value()
        with workload.worker(settings, directory) as worker:
            Drain(settings, frame).seconds()
            time.sleep(40)  # For the last refresh, and the lists.
            idle = Usage(worker.pid).percent_of_a_core(60)
            yield Row("An idle worker", f"{idle:.2f}% of a core", "1%", 1 / idle)
            quick = ["--help"], ["get", services[0], "--redis", url], ["status", "--redis", url]
            times = [seconds_of(*REPUTED, *arguments, runs=9) for arguments in quick]
            result = ", ".join(f"{seconds:.2f} s" for seconds in times)
            yield Row("`--help`, `get`, `status`", result, "0.4 s", 0.4 / max(times))
            yield from _library(settings, services, directory)
        with listen(settings.model_copy(update={"http_port": 0})) as listener:
            api = api_process(settings, directory / "api.log", listener)
            api.start()
            try:
                api.wait_until_ready()
                yield from _api(url_of(listener), frame, services)
            finally:
                api.stop()


def _library(settings, services, directory):
    url, redis = settings.redis.get_secret_value(), workload.redis(settings)
    key, lookup, times = settings.names.key(workload.CATEGORY, "grades"), Lookup(url), []
    for _ in range(5_000):
        page, started = random.sample(services, 50), time.perf_counter()
        lookup.grades(page, workload.CATEGORY)
        middle = time.perf_counter()
        list(map(json.loads, redis.hmget(key, page)))
        times.append((middle - started, time.perf_counter() - middle))
    (ours, bare), p99 = np.median(times, axis=0), np.percentile(times, 99, axis=0)[0]
    result = f"Median {ours * 1000:.2f} ms, p99 {p99 * 1000:.2f} ms"
    yield Row("`Lookup` of 50 services", result, "p99 1 ms", 0.001 / p99)
    result = f"{ours / bare:.2f} times as long"
    yield Row("The same, beside `HMGET` and `json.loads`", result, "At most 1.5", 1.5 * bare / ours)
    records = [json.loads(v) | {"service_id": k} for k, v in redis.hgetall(key).items()]
    (path := directory / "records.json").write_text(json.dumps(records))
    feast = answer(command("feast_store"), urlsplit(url).netloc, path)
    yield Row("The same, beside Feast", f"{feast / ours:.1f} times", "2 times", feast / ours / 2)


def _api(url, frame, services):
    def look_up(session):
        query = {"category": workload.CATEGORY, "service": random.choice(services)}
        return session.get("/v1/grades", params=query)

    body = frame[:1_000].write_json().encode()
    rate = asyncio.run(_requests_per_second(url, look_up, 16))
    yield Row("HTTP lookups", f"{round(rate, -1):,.0f}/s", "2,000/s", rate / 2_000)
    rate = 1_000 * asyncio.run(
        _requests_per_second(url, lambda s: s.post("/v1/ratings", data=body), 4)
    )
    yield Row("HTTP events, 1,000 to a request", per_second(rate), "50,000/s", rate / 50_000)


async def _requests_per_second(url, request, connections):
    async def repeat():
        done = 0
        while time.perf_counter() - started < _SECONDS:
            async with request(session) as response:
                done += bool(await response.read())
        return done

    headers = {"content-type": "application/json"}
    async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as session:
        started = time.perf_counter()
        counts = await asyncio.gather(*(repeat() for _ in range(connections)))
        return sum(counts) / (time.perf_counter() - started)
