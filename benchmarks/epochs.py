"""Train one of this library's models for a few epochs, and print their seconds as a line of JSON."""

import json
import sys
from typing import Any

import ebrec_pyg as eb

# What `fit` would run before or after the epochs that are timed: a generator, and a second stage.
BRIEF = {"generator": eb.MFBPR(epochs=1), "hard_share": 0}


def measure(
    data: str, model: str, settings: dict[str, Any], device: str = "cpu", validate: bool = True
) -> dict[str, list[float]]:
    """An evaluation encodes the graph, ranks for the validation users and computes their metrics."""
    kind, split = eb.models.model_class(model), eb.read_split(data)
    brief = {name: value for name, value in BRIEF.items() if name in kind.model_fields}
    valid = split.valid if validate else 0
    history = kind(**brief | settings).fit(split.train, valid, device=device, progress=False).history
    return {"epochs": list(history["seconds"]), "evaluations": list(history.get("valid_seconds", []))}


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
