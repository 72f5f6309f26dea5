"""How fast `darpan serve` answers with many outputs stored, one of them huge.

    python benchmarks/serving.py [--differences 5000000] [--outputs 10000] [--database-url postgresql://...]

It exits with 1 if a target is missed. Give it an empty database: it leaves its rows there.
"""

import argparse
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import requests
from sqlalchemy import insert, select

from darpan.app import App
from darpan.store.base import new_id
from darpan.store.runs import Batch, GeneratedOutput, RunResult
from darpan.web.api.registry import RECONCILIATION

DARPAN = str(Path(sys.executable).with_name("darpan"))
SAVED_RUN = {"id": "orders", "key": "id", "compare": "all"}
PASSWORD = "for the benchmark"
SAMPLES, CLIENTS, PAGE = 100, 20, 200
API_TARGET, PAGE_TARGET = 200, 500  # milliseconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--differences", type=int, default=5_000_000)
    parser.add_argument("--outputs", type=int, default=10_000)
    parser.add_argument("--database-url", default="")
    options = parser.parse_args()
    random.seed(1)
    with TemporaryDirectory(prefix="darpan-serving-") as scratch:
        folder = Path(scratch)
        os.environ.update(DARPAN_HOME=f"{folder}/home", DARPAN_DATABASE_URL=options.database_url, DARPAN_STORAGE_URL="")
        token = darpan("user", "add", "benchmark", "--role", "admin").strip()
        darpan("user", "password", "benchmark", stdin=PASSWORD)
        result_id = make_output(folder, options.differences)
        store_older_copies(options.outputs - 1)
        with serving() as (address, server):
            client = Client(address, token)
            met = [*measure_times(client, result_id), measure_errors(client, result_id)]
            measure_download(client, result_id, server)
    return int(not all(met))


def make_output(folder: Path, differences: int) -> str:
    """A fifth of the differences are on each side alone; the rest are pairs that break two rules."""
    alone, pairs, rng = differences // 5, differences * 3 // 10, np.random.default_rng(1)
    ids = rng.permutation(2 * alone + pairs) + 10**7
    for name, first, status in (("left", 0, "paid"), ("right", alone, "open")):
        own = ids[first : first + alone + pairs]
        columns = {
            "id": own,
            "amount": (own * 7919 % 10**6 + bool(first)) / 100,
            "status": pa.repeat(status, len(own)),
            "customer": own * 31 % 100_003,
            "currency": pa.repeat("EUR", len(own)),
        }
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    (folder / "orders.json").write_text(json.dumps(SAVED_RUN))
    darpan("save", f"{folder}/orders.json")
    darpan("run", "orders", f"{folder}/left.csv", f"{folder}/right.csv")
    return str(json.loads(darpan("runs", "--format", "json"))[0]["id"])


def store_older_copies(count: int) -> None:
    """Rows for earlier batches, which all point at the real output's files."""
    batches, results = ([new_id() for _ in range(count)] for _ in range(2))
    changes: dict[Any, Callable[[int], dict[str, str]]] = {
        Batch: lambda n: {"id": batches[n], "key": f"default/orders/{n}", "partition": str(n)},
        RunResult: lambda n: {"id": results[n], "batch_id": batches[n]},
        GeneratedOutput: lambda n: {"id": new_id(), "batch_id": batches[n], "run_result_id": results[n]},
    }
    with App.open().db.write() as session:
        for table, changed in changes.items() if count else ():
            real = dict(session.execute(select(table.__table__)).mappings().one())
            times = [name for name in ("created_at", "covers") if name in real]
            older = [{name: real[name] - timedelta(hours=n + 1) for name in times} for n in range(count)]
            session.execute(insert(table), [real | older[n] | changed(n) for n in range(count)])


class Client:
    def __init__(self, address: str, token: str) -> None:
        self.address, self.headers = address, {"login_key": token}
        form = requests.get(f"{address}/sign-in")
        fields = {"name": "benchmark", "password": PASSWORD}
        fields["token"] = re.findall(r'name="token" value="(\w+)"', form.text)[0]
        self.cookies = requests.post(form.url, fields, cookies=form.cookies, allow_redirects=False).cookies

    def call(self, method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": RECONCILIATION + method, "params": params}
        return requests.post(f"{self.address}/rpc/json", json=request, headers=self.headers).json()["result"]

    def get(self, path: str, *, stream: bool = False) -> requests.Response:
        response = requests.get(self.address + path, headers=self.headers, cookies=self.cookies, stream=stream)
        if response.status_code != 200 or response.history:
            raise requests.HTTPError(f"{path} answered {response.status_code}")
        return response


def requests_of(client: Client, result_id: str) -> dict[str, tuple[Callable[[], object], int]]:
    """Each kind of request, as a function that asks for a random page, with its target."""

    def any_page(method: str, **params: object) -> tuple[Callable[[], object], int]:
        pages = client.call(method, pageSize=PAGE, **params)["pagination"]["pageCount"]
        return lambda: client.call(method, pageSize=PAGE, pageIndex=random.randrange(pages), **params), API_TARGET

    def differences(**filters: str) -> tuple[Callable[[], object], int]:
        return any_page("get#GeneratedOutputDifferences", fileName=result_id, **filters)

    pages = int(re.findall(r'name="page"[^>]* max="(\d+)"', client.get(f"/results/{result_id}").text)[0])
    return {
        "list#GeneratedOutputs": any_page("list#GeneratedOutputs"),
        "differences": differences(),
        "differences by type": differences(type="ONLY_IN_RIGHT"),
        "differences by rule": differences(rule="status"),
        "differences by state": differences(state="new"),
        "result page": (lambda: client.get(f"/results/{result_id}?page={random.randint(1, pages)}"), PAGE_TARGET),
        "saved runs page": (lambda: client.get("/"), PAGE_TARGET),
    }


def measure_times(client: Client, result_id: str) -> Iterator[bool]:
    stored = client.call("list#GeneratedOutputs")
    print(f"{stored['pagination']['totalCount']:,} outputs;", end=" ")
    print(f"{stored['generatedOutputs'][0]['differenceCount']:,} differences; API pages of {PAGE}")
    for name, (request, target) in requests_of(client, result_id).items():
        times = [milliseconds(request) for _ in range(SAMPLES)]
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{name:24}median {median:5.0f} ms, 95th percentile {slow:5.0f} ms (target {target})")
        yield slow < target

    def search() -> object:
        return client.call("get#GeneratedOutputDifferences", fileName=result_id, query="10001234")

    print(f"{'search':24}first  {milliseconds(search):5.0f} ms, again {milliseconds(search):.0f} ms")


def measure_errors(client: Client, result_id: str) -> bool:
    kinds = [request for request, _ in requests_of(client, result_id).values()]
    kinds.append(lambda: client.call("save#SavedRun", savedRun={**SAVED_RUN, "id": new_id()}))  # a writer too
    with ThreadPoolExecutor(CLIENTS) as pool:
        calls = [pool.submit(random.choice(kinds)) for _ in range(CLIENTS * 15)]
    errors = [repr(call.exception()) for call in calls if call.exception()]
    print(f"{f'{CLIENTS} clients':24}{len(errors)} errors in {len(calls)} requests", *set(errors))
    return not errors


def measure_download(client: Client, result_id: str, server: psutil.Process) -> None:
    for extension in ("csv", "json"):
        memory, size, start = [server.memory_info().rss], 0, time.perf_counter()
        for chunk in client.get(f"/files/{result_id}.{extension}", stream=True).iter_content(1 << 20):
            size += len(chunk)
            memory.append(server.memory_info().rss)
        print(
            f"{f'download as {extension}':24}{size / 1e6:,.0f} MB in {time.perf_counter() - start:.1f} s;",
            f"server memory {memory[0] / 1e6:,.0f} MB before, {max(memory[1:]) / 1e6:,.0f} MB at most",
        )


def milliseconds(request: Callable[[], object]) -> float:
    start = time.perf_counter()
    request()
    return (time.perf_counter() - start) * 1000


def darpan(*arguments: str, stdin: str = "") -> str:
    done = subprocess.run([DARPAN, *arguments], input=stdin, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return done.stdout


@contextmanager
def serving() -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, os.environ["no_proxy"] = f"http://127.0.0.1:{port}", "127.0.0.1"
    with subprocess.Popen([DARPAN, "serve", "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"{address}/health")
                    break
                time.sleep(0.1)
            yield address, psutil.Process(server.pid)
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
