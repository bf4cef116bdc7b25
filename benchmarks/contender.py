"""Fit and evaluate one of this library's models, and print the measurements as a line of JSON."""

import json
import sys
import time
from typing import Any

import torch

import ebrec_pyg as eb
from benchmarks import stock  # noqa: F401 (importing a model makes its name known)
from ebrec_pyg.models.job import Job

# The longest list of cutoffs that either of the authors' programs evaluates.
CUTOFFS = [10, 20, 40, 80]


def measure(data: str, model: str, preset: str | None, changes: dict[str, Any]) -> dict[str, Any]:
    networks = []

    class Observed(eb.models.model_class(model)):
        def network(self, job: Job) -> eb.models.Network:
            networks.append(super().network(job))
            return networks[-1]

    split = eb.read_split(data)
    fitted = Observed.preset(preset, **changes) if preset else Observed(**changes)
    history = fitted.fit(split.train, split.valid, progress=False).history
    spent = (history["seconds"] + history["valid_seconds"]).cumsum()
    curve = list(zip(time.time() - spent.iloc[-1] + spent, history["ndcg@20"], strict=True))
    if len(networks) != 1:  # A model made of several runs is ready only after the last.
        curve = [(time.time(), eb.evaluate(fitted, split.valid)["ndcg@20"])]

    evaluations = []
    for _ in range(5):
        started = time.perf_counter()
        with torch.no_grad():
            for network in networks[-1:]:
                network()  # A fitted model keeps its vectors, but the authors' figure includes encoding.
        metrics = eb.evaluate(fitted, split.test, CUTOFFS, metrics=["recall", "ndcg"])
        evaluations.append(time.perf_counter() - started)
    return {
        "recall": metrics["recall@20"],
        "ndcg": metrics["ndcg@20"],
        "epochs": history["seconds"].tolist(),
        "evaluations": evaluations,
        "curve": curve,
    }


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
