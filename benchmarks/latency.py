"""Milliseconds for one user's request, on a generated graph of NetEase's shape."""

import time
from collections.abc import Callable
from functools import partial

import click
import numpy as np

import ebrec_pyg as eb


@click.command()
@click.option("--scale", default=1.0)
@click.option("--requests", default=200)
def main(scale: float, requests: int) -> None:
    split = eb.random_split(eb.datasets.stand_in("netease", scale))
    tables = eb.data.to_frames(split.train)
    users = np.random.default_rng(0).choice(tables["user_bundle"]["user"].unique(), requests).tolist()
    histories = [
        {name: tables[name][tables[name]["user"] == user] for name in ("user_bundle", "user_item")}
        for user in users
    ]
    click.echo("| model | `recommend` | `recommend_for` | `explain` |\n" + "| --- " * 4 + "|")
    # The length of training does not change the cost of a request.
    for model in (eb.Blend(epochs=1), eb.PathRanker(), eb.InductiveEBRec(epochs=1, temperature=0.3)):
        model.fit(split.train, split.valid, progress=False)
        cells = [
            _timed([partial(model.recommend, [user]) for user in users]),
            _timed([partial(model.recommend_for, **history) for history in histories]),
            _timed([partial(model.explain, user, 0) for user in users]),
        ]
        click.echo(f"| `{type(model).__name__}` | {' | '.join(cells)} |")


def _timed(calls: list[Callable[[], object]]) -> str:
    """The median, and in brackets the 95th percentile."""
    moments = [time.perf_counter()]
    for call in calls:
        call()
        moments.append(time.perf_counter())
    return "{:.1f} ({:.1f})".format(*np.percentile(1000 * np.diff(moments), [50, 95]))


if __name__ == "__main__":
    main()
