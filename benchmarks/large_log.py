"""Read and split a generated log the size of MIND-large, and print the seconds and the peak memory.

python -m benchmarks.large_log [--scale 0.1] [--format lists]

Each step has a process of its own, and imports what it needs there, so that the peak is the library's alone.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.process import run_python

LISTS, USERS, NEWS = 2_200_000, 710_000, 100_000
SHOWN_PER_LIST, HISTORY_PER_USER, CLICK_RATE = 36.5, 18, 0.015
FILES = {"mind": "behaviors.tsv", "lists": "log.csv"}


def generate(path: Path, scale: float) -> None:
    """Lists of uneven length with at least one click, for users of uneven activity, over six days."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    random = np.random.default_rng(0)
    count, users = round(LISTS * scale), round(USERS * scale)
    news = pa.array([f"N{number}" for number in range(NEWS)])

    def draw(lengths: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        offsets = np.append(0, lengths.cumsum())
        return offsets, news.take((NEWS * random.random(offsets[-1]) ** 3).astype(int))

    def cells(offsets: np.ndarray, entries: pa.Array) -> pa.Array:
        return pc.binary_join(pa.LargeListArray.from_arrays(offsets, entries), " ")

    histories = cells(*draw(random.geometric(1 / (HISTORY_PER_USER + 1), users) - 1))
    activity = random.lognormal(0, 1, users)
    owners = np.append(np.arange(users), random.choice(users, count - users, p=activity / activity.sum()))
    is_mind, total = path.name == FILES["mind"], 0
    with path.open("wb") as file:
        file.write(b"" if is_mind else b"user,time,items,clicked\n")
        for block in np.array_split(random.permutation(owners), count // 100_000 + 1):
            offsets, shown = draw(1 + random.geometric(1 / (SHOWN_PER_LIST - 1), len(block)))
            clicked = random.random(len(shown)) < CLICK_RATE
            clicked[offsets[:-1]] = True
            total += len(shown)
            names = [f"U{user}" for user in block]
            seconds = 1_573_257_600 + random.integers(6 * 86_400, size=len(block))
            if is_mind:
                dates = pd.to_datetime(seconds, unit="s").strftime("%m/%d/%Y %I:%M:%S %p")
                labelled = pc.binary_join_element_wise(shown, pc.if_else(clicked, "1", "0"), "-")
                columns = [
                    np.arange(len(block)),
                    names,
                    dates,
                    histories.take(block),
                    cells(offsets, labelled),
                ]
            else:
                clicks = cells(np.append(0, clicked.cumsum())[offsets], shown.filter(clicked))
                columns = [names, seconds, cells(offsets, shown), clicks]
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter="\t" if is_mind else ",", quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.table(columns, list("abcde")[: len(columns)]), file, options)
    print(f"{count:,} lists, {total:,} things shown, {users:,} users, {path.stat().st_size / 1e9:.2f} GB")


def measure(path: Path) -> None:
    from ebrec_pyg.data import leave_last_out, read_graph

    started = time.perf_counter()
    graph = read_graph(path)
    read = time.perf_counter()
    split = leave_last_out(graph)
    done = time.perf_counter()
    for name, part in (("all", graph), ("train", split.train), ("train_valid", split.train_valid)):
        print(f"{name}: " + ", ".join(f"{part[one].num_edges:,} {one[1]}" for one in part.edge_types))
    print(f"read: {read - started:.1f} s\nleave_last_out: {done - read:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times the size of MIND-large")
    parser.add_argument("--format", choices=FILES, default="mind", help="MIND's file, or a CSV file of lists")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        step, path = options.step
        generate(Path(path), options.scale) if step == "generate" else measure(Path(path))
        return
    with TemporaryDirectory() as folder:
        for step in ("generate", "measure"):
            arguments = "--scale", options.scale, "--step", step, Path(folder, FILES[options.format])
            transcript = run_python("-m", "benchmarks.large_log", *arguments)
            print(*(line for _, line in transcript.lines if line), sep="\n")
    print(f"peak memory: {transcript.megabytes / 1000:.2f} GB")


if __name__ == "__main__":
    main()
