"""Train one of this library's models for a few epochs, and print their seconds as a line of JSON."""

import json
import sys
from typing import Any

import ebrec_pyg as eb

# What `fit` would run before or after the epochs that are timed: a generator, and a second stage.
BRIEF = {"generator": eb.MFBPR(epochs=1), "hard_share": 0}


def measure(data: str, model: str, settings: dict[str, Any]) -> dict[str, list[float]]:
    """An evaluation encodes the graph, ranks for the validation users and computes their metrics."""
    kind, split = eb.models.model_class(model), eb.read_split(data)
    brief = {name: value for name, value in BRIEF.items() if name in kind.model_fields}
    history = kind(**brief | settings).fit(split.train, split.valid, progress=False).history
    return {"epochs": history["seconds"].tolist(), "evaluations": history["valid_seconds"].tolist()}


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
