"""The server's latency, and its throughput beside `lowres translate` on the same sentences.

python -m benchmarks.serving RUN FILE --to LANG
"""

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lowres.readers import read_segments

_CLIENT_COUNT = 16
_LATENCY_SAMPLES = 20
_LOWRES = [sys.executable, "-m", "lowres"]


def _time_requests(port: int, lines: list[str], target: str) -> list[float]:
    """Send each of `lines` as one request on one connection, and return the seconds of each."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    durations = []
    for line in lines:
        start_time = time.perf_counter()
        body = json.dumps({"q": line, "source": "en", "target": target})
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        response = json.load(connection.getresponse())
        if "error" in response:
            raise RuntimeError(response["error"])
        durations.append(time.perf_counter() - start_time)
    connection.close()
    return durations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("file", type=Path, help="English sentences, one per line")
    parser.add_argument("--to", required=True)
    options = parser.parse_args()
    lines = read_segments(options.file)

    start_time = time.perf_counter()
    command = [*_LOWRES, "translate", options.run, "--to", options.to, str(options.file)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    file_rate = len(lines) / (time.perf_counter() - start_time)

    command = [*_LOWRES, "serve", options.run, "--port", "0", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2])
            short_lines = [" ".join(line.split()[:8]) for line in lines[:_LATENCY_SAMPLES]]
            latencies = _time_requests(port, short_lines, options.to)
            shares = [lines[index::_CLIENT_COUNT] for index in range(_CLIENT_COUNT)]
            start_time = time.perf_counter()
            with ThreadPoolExecutor(_CLIENT_COUNT) as pool:
                list(pool.map(lambda share: _time_requests(port, share, options.to), shares))
            server_rate = len(lines) / (time.perf_counter() - start_time)
        finally:
            server.terminate()
    print(f"lowres translate, whole process: {file_rate:.0f} sentences/s")
    print(f"{_CLIENT_COUNT} clients: {server_rate:.0f} sentences/s ({server_rate / file_rate:.0%})")
    print(
        f"8 words on an idle server: median {1000 * statistics.median(latencies):.0f} ms, "
        f"maximum {1000 * max(latencies):.0f} ms"
    )


if __name__ == "__main__":
    main()
