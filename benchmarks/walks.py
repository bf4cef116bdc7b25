"""Time RP3beta beside similaripy, and a search beside the same fits and evaluations made one by one.

python -m benchmarks.walks [--scale 0.1] [--repeats 5]     on the user-item pairs of the iFashion stand-in
python -m benchmarks.walks --search LOG [--trials 50]      on an impression log, such as KuaiRand's folder
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import similaripy
import torch

import ebrec_pyg as eb
from ebrec_pyg.data.schema import USER_ITEM

ALPHA, BETA, NEIGHBORS, K = 1, 0.3, 100, 20


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def beside_similaripy(scale: float, repeats: int) -> None:
    """We start from the graph and end with a frame of ids; similaripy goes from matrix to matrix."""
    graph = eb.datasets.stand_in("ifashion", scale).edge_type_subgraph([USER_ITEM])
    matrix = eb.nn.Adjacency.of(graph, USER_ITEM).to_scipy()
    options = {"verbose": False, "format_output": "csr", "num_threads": torch.get_num_threads()}

    def theirs() -> tuple[float, float]:
        weights, fit = timed(similaripy.rp3beta, matrix.T, alpha=ALPHA, beta=BETA, k=NEIGHBORS, **options)
        return fit, timed(similaripy.dot_product, matrix, weights, k=K, filter_cols=matrix, **options)[1]

    def ours() -> tuple[float, float]:
        model, fit = timed(eb.RP3beta(alpha=ALPHA, beta=BETA, neighbors=NEIGHBORS).fit, graph)
        return fit, timed(model.recommend, k=K)[1]

    runs = [(theirs(), ours()) for _ in range(repeats)]
    print(f"{matrix.nnz:,} pairs, {options['num_threads']} threads; seconds, the median of {repeats}\n")
    print(f"| | fit | top {K} for all | both |\n| --- | --- | --- | --- |")
    medians = torch.tensor(runs).quantile(0.5, dim=0)
    for name, (fit, lists) in zip(("similaripy", "RP3beta"), medians, strict=True):
        print(f"| {name} | {fit:.2f} | {lists:.2f} | {fit + lists:.2f} |")


def search(log: str, trials: int) -> None:
    split = eb.leave_last_out(eb.read_graph(log))
    eb.tune(eb.RP3beta(), split, trials=1, progress=False)  # Imports are no part of either time.

    def one_by_one(rows: list[dict[str, Any]]) -> list[float]:
        return [eb.evaluate(eb.RP3beta(**row).fit(split.train), split.valid)["ndcg@20"] for row in rows]

    print("| graphs | `tune` | one by one | ratio | largest difference in NDCG |\n" + "| --- " * 5 + "|")
    for graphs in ([], ["traditional", "up", "dg", "weighted"]):
        found, together = timed(eb.tune, eb.RP3beta(), split, trials=trials, graphs=graphs, progress=False)
        scores, apart = timed(one_by_one, found.trials[list(found.settings)].to_dict("records"))
        name, gap = ", ".join(graphs) or "traditional", (found.trials["ndcg@20"] - scores).abs().max()
        print(f"| {name} | {together:.1f} | {apart:.1f} | {together / apart:.2f} | {gap:.0e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="times the size of iFashion")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--search", metavar="LOG", help="time a search on this log instead")
    parser.add_argument("--trials", type=int, default=50)
    options = parser.parse_args()
    if options.search:
        search(options.search, options.trials)
    else:
        beside_similaripy(options.scale, options.repeats)


if __name__ == "__main__":
    main()
