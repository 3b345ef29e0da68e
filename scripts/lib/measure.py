"""The benchmark's stopwatches, where a shell would be too slow to hold one."""

import glob
import json
import random
import sqlite3
import statistics
import subprocess
import sys
import time


def worst_wait(database, *command):
    """Milliseconds of an application's slowest write, with SQLite's own busy handler."""
    db = sqlite3.connect(database, timeout=30, isolation_level=None)
    worst = 0
    with subprocess.Popen(command) as load:
        while load.poll() is None:
            began = time.monotonic()
            db.execute("BEGIN IMMEDIATE")
            worst = max(worst, time.monotonic() - began)
            db.execute("INSERT INTO orders DEFAULT VALUES")
            db.execute("COMMIT")
            time.sleep(random.uniform(0.005, 0.035))
    if load.returncode:
        sys.exit(load.returncode)
    return worst * 1000


def median_call(count, stdin, *command):
    """Milliseconds that one call takes. {} in the command stands for its number."""
    times = []
    for n in range(int(count)):
        words = [word.replace("{}", str(n)) for word in command]
        with open(stdin, "rb") as text:
            began = time.monotonic()
            subprocess.run(words, stdin=text, stdout=subprocess.DEVNULL, check=True)
            times.append(time.monotonic() - began)
    return statistics.median(times) * 1000


def latency(count, priority, log, *shell):
    """Median milliseconds from an INSERT's being handed to `shell` until the sink has the mail."""
    times = []
    with subprocess.Popen(shell, stdin=subprocess.PIPE, text=True) as sql, open(log) as taken:
        for _ in range(int(count)):
            time.sleep(random.uniform(0.05, 0.2))
            name = f"T{time.time_ns()}"
            began = time.time()
            print(
                "INSERT INTO notify_enqueue (event, object, recipient, priority, data) VALUES "
                f"""('order_created', '{name}', 'u1', {priority}, '{{"order_no":"{name}"}}');""",
                file=sql.stdin,
                flush=True,
            )
            line = ""
            while not (name in line and line.endswith("\n")):
                if time.time() - began > 30:
                    sys.exit("the mail never came")
                # The sink may be halfway through a line.
                line = ("" if line.endswith("\n") else line) + taken.readline()
                if not line.endswith("\n"):
                    time.sleep(0.002)
            times.append(json.loads(line)["time"] - began * 1000)
    return statistics.median(times)


def cpu_percent(seconds, *pids):
    """Of one core, by the scheduler's own count."""

    def used():
        threads = [name for pid in pids for name in glob.glob(f"/proc/{pid}/task/*/schedstat")]
        return sum(int(open(name).read().split()[0]) for name in threads)

    before = used()
    time.sleep(float(seconds))
    return (used() - before) / 1e7 / float(seconds)


if __name__ == "__main__":
    print(f"{globals()[sys.argv[1]](*sys.argv[2:]):.2f}")
