"""The Python half of `benchmarks.steps`: run one step, on what the earlier ones left in a folder."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import ebrec_pyg as eb
from benchmarks.prepare import STAND_IN
from ebrec_pyg.data import has_split, to_frames, write_split, write_table
from ebrec_pyg.models import Recommender, model_class


@dataclass
class Steps:
    folder: Path
    data: str
    scale: float
    suffix: str
    model: str
    epochs: int | None
    valid: float | None
    device: str
    users: int | None
    requests: int
    result: dict[str, Any] = field(default_factory=dict)

    def prepare(self) -> None:
        """Write the tables, and the histories of the users who will make requests."""
        if self.data.endswith(STAND_IN):
            graph = eb.datasets.stand_in(self.data.removesuffix(STAND_IN), self.scale)
        elif has_split(source := eb.datasets.locate(self.data)):
            graph = eb.read_split(source).train_valid
        else:
            graph = eb.read_graph(source)
        tables = to_frames(graph)
        for name, table in tables.items():
            write_table(table, self.folder / "tables" / f"{name}.{self.suffix}")

        histories = {name: tables[name] for name in ("user_bundle", "user_item") if name in tables}
        users = _sample(next(iter(histories.values()))["user"], self.requests)
        for name, table in histories.items():
            write_table(table[table["user"].isin(users)], self.folder / "requests" / f"{name}.parquet")
        one = {
            name: rows for name, table in histories.items() if len(rows := table[table["user"] == users[0]])
        }
        for name, rows in one.items():
            write_table(rows, self.folder / "one" / f"{name}.parquet")
        sizes = [f"{graph[kind].num_nodes:,} {kind}s" for kind in graph.node_types]
        sizes.append(f"{graph.num_edges:,} pairs")
        self.result = {"sizes": ", ".join(sizes), "user": str(users[0]), "histories": list(one)}

    def read(self) -> None:
        self._time(eb.read_graph, self.folder / "tables")

    def split(self) -> None:
        split = self._time(eb.random_split, eb.read_graph(self.folder / "tables"))
        write_split(split, self.folder / "split", f".{self.suffix}")
        users = _sample(split.test["user"], self.users)
        write_table(split.test[split.test["user"].isin(users)], self.folder / "test.parquet")
        write_table(pd.DataFrame({"user": users}), self.folder / "users.parquet")

    def fit(self) -> None:
        model = model_class(self.model)(**{"epochs": self.epochs} if self.epochs else {})
        split = eb.read_split(self.folder / "split")
        data = (split.train, split.valid) if self.valid is None else (split.train_valid, self.valid)
        del split
        self._time(model.fit, *data, device=self.device, progress=False).save(self.folder / "model")

    def save(self) -> None:
        self._time(self._load().save, self.folder / "copy")

    def load(self) -> None:
        self._time(self._load)

    def first_request(self) -> None:
        self._time(self._load().recommend, list(self._histories())[:1])

    def evaluate(self) -> None:
        self._time(eb.evaluate, self._warm(), pd.read_parquet(self.folder / "test.parquet"))

    def recommend_all(self) -> None:
        users = pd.read_parquet(self.folder / "users.parquet")["user"] if self.users else None
        self._time(self._warm().recommend, users)

    def recommend_one(self) -> None:
        model = self._warm()
        self._time_each(partial(model.recommend, [user]) for user in self._histories())

    def recommend_for(self) -> None:
        model = self._warm()
        if isinstance(model.ranker.score, eb.models.scorers.ServesNewcomers):
            self._time_each(partial(model.recommend_for, **one) for one in self._histories().values())

    def explain(self) -> None:
        model = self._warm()
        if isinstance(model.ranker.score, eb.models.scorers.Explains):
            best = model.recommend(list(self._histories()), k=1).iloc[:, :2]
            self._time_each(partial(model.explain, *pair) for pair in best.itertuples(index=False))

    def _load(self) -> Recommender:
        return eb.load(self.folder / "model", self.device)

    def _warm(self) -> Recommender:
        model = self._load()
        model.recommend(list(self._histories())[:1])
        return model

    def _histories(self) -> dict[Any, dict[str, pd.DataFrame]]:
        histories: dict[Any, dict[str, pd.DataFrame]] = {}
        for path in sorted((self.folder / "requests").iterdir()):
            for user, rows in pd.read_parquet(path).groupby("user"):
                histories.setdefault(user, {})[path.stem] = rows
        return histories

    def _time(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = self._now()
        value = function(*arguments, **options)
        self.result["time"] = f"{self._now() - started:.2f} s"
        return value

    def _time_each(self, requests: Iterable[Callable[[], Any]]) -> None:
        seconds = []
        for request in requests:
            started = self._now()
            request()
            seconds.append(self._now() - started)
        self.result["time"] = "{:.1f} ms ({:.1f})".format(*1000 * np.percentile(seconds, [50, 95]))

    def _now(self) -> float:
        """Once the device has finished its work. The first call starts a GPU, which is then not timed."""
        if self.device.startswith("cuda"):
            torch.cuda.synchronize(self.device)
        return time.perf_counter()


def _sample(users: pd.Series, count: int | None) -> np.ndarray:
    return np.random.default_rng(0).permutation(users.unique())[:count]


def main(step: str, options: dict[str, Any]) -> None:
    steps = Steps(**options | {"folder": Path(options["folder"])})
    getattr(steps, step)()
    if steps.result and steps.device.startswith("cuda"):
        steps.result["gpu"] = torch.cuda.max_memory_allocated(steps.device) / 1e6
    (steps.folder / "result.json").write_text(json.dumps(steps.result))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
