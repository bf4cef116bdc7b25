"""The commands that hold pairs out and score a model on them: `demo`, `split` and `evaluate`."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import ebrec_pyg as eb
from ebrec_pyg.cli import arguments, options
from ebrec_pyg.cli.group import say
from ebrec_pyg.cli.options import PATH
from ebrec_pyg.errors import InputError

# For each way to split, its function and the options that it takes.
_SPLITS = {
    "random": ("random_split", ("valid", "test", "seed")),
    "last": ("leave_last_out", ("drop_short",)),
    "time": ("time_split", ("valid_from", "test_from")),
}
_LEAK_USERS = 3000


@click.command(short_help="Try the main job on generated data.")
@options.seed
def demo(seed: int) -> None:
    """Fit, evaluate and recommend on generated data, with no download."""
    parts = eb.random_split(eb.datasets.synthetic(seed=seed), seed=seed)
    sizes = ", ".join(f"{parts.train[kind].num_nodes:,} {kind}s" for kind in parts.train.node_types)
    say(f"Generated {sizes}, with planted tastes.")
    models = [model.fit(parts.train, parts.valid, seed=seed) for model in (eb.Popularity(), eb.Blend())]
    click.echo(f"{'Held-out pairs':<16}{'Recall@20':>10}{'NDCG@20':>10}")
    for model in models:
        metrics = eb.evaluate(model, parts.test)
        click.echo(f"{type(model).__name__:<16}{metrics['recall@20']:>10.4f}{metrics['ndcg@20']:>10.4f}")
    lists = models[-1].recommend([0, 1], k=3)
    why = models[-1].explain(0, lists["bundle"][0]).head(5)
    click.echo(f"\n{lists.to_string(index=False)}\n\nThe main reasons for the first:")
    click.echo(why.fillna("").to_string(index=False))


@click.command()
@arguments.data("data")
@click.option("--out", type=PATH, required=True, help="A new or empty folder.")
@click.option(
    "--by",
    type=click.Choice(list(_SPLITS)),
    help="Random shares of each user's pairs, their last two (the default for a timed log), or two moments.",
)
@click.option("--valid", default=0.1, help="By random: the share of pairs for choosing the epoch.")
@click.option("--test", default=0.2, help="By random: the share of pairs for the final score.")
@click.option("--drop-short", is_flag=True, help="By last: drop users with fewer than 3 pairs.")
@click.option(
    "--valid-from",
    metavar="MOMENT",
    help="By time: a date or number. By default a tenth of the pairs before the test.",
)
@click.option(
    "--test-from", metavar="MOMENT", help="By time: a date or number. By default the last tenth of the pairs."
)
@options.target
@click.option(
    "--format", "suffix", type=click.Choice(["csv", "parquet"]), default="csv", help="The files' format."
)
@options.columns
@options.seed
def split(
    data: str, out: Path, by: str | None, target: Any, suffix: str, columns: dict[str, str], **given: Any
) -> None:
    """Hold out validation and test pairs.

    DATA is as for `fit`. The parts of a public data set are joined and split anew. Split a log by last or
    by time, which also cuts its impressions where the held-out pairs begin.

    \b
      ebrec split tables/ --out split/ --column customer=user
      ebrec split log.csv --by last --out split/
      ebrec split log.csv --by time --valid-from 2024-03-01 --test-from 2024-03-08 --out split/
    """
    source = click.get_current_context().get_parameter_source
    passed = {name for name in given if name != "seed" and source(name) is not ParameterSource.DEFAULT}
    if by:
        _refuse_unused(passed, by)
    graph = eb.data.read_all(eb.datasets.locate(data), columns)
    by = by or ("last" if eb.data.by_time.is_log(graph, target) else "random")
    _refuse_unused(passed, by)
    function, names = _SPLITS[by]
    parts = getattr(eb, function)(graph, target=target, **{name: given[name] for name in names})
    eb.data.write_split(parts, out, f".{suffix}")
    say(f"Wrote {out}, with {len(parts.valid):,} validation and {len(parts.test):,} test pairs.")
    if others := graph.num_edges - parts.train.num_edges - len(parts.valid) - len(parts.test):
        say(f"Left out {others:,} rows of other tables, which would give those pairs away.")


@click.command(short_help="Score a model on held-out pairs.")
@arguments.model
@arguments.data("test")
@options.cutoffs
@options.filters
@options.columns
@options.device
def evaluate(
    folder: Path, test: str, k: list[int], columns: dict[str, str], device: str, **filters: Any
) -> None:
    """Print Recall, NDCG, Precision, Coverage, Gini diversity and Novelty as JSON.

    TEST is a table of held-out pairs, a folder with a test part, or the name of a public data set.

    \b
      ebrec evaluate model/ split/ --k 20,40
    """
    model, path = eb.load(folder, device), eb.datasets.locate(test)
    held_out = eb.data.read_held_out(path, columns)
    eb.ranking.HeldOut(held_out, model.catalogue, test).refuse_training_pairs()
    chosen = options.ranking_filters(model.catalogue.target, columns, **filters)
    if path.is_dir():
        with contextlib.suppress(InputError):  # The folder need not have training tables.
            say(_leak_finding(eb.read_graph(path, columns), held_out))
    click.echo(json.dumps(eb.evaluate(model, held_out, k, **chosen), indent=2))


def _leak_finding(train: Any, held_out: Any) -> str:
    """The audit's verdict, from a sample of the users where there are many."""
    from ebrec_pyg.experiments.leakage import find_leak, finding

    users = held_out["user"].drop_duplicates().sort_values()
    sample = users.sample(min(len(users), _LEAK_USERS), random_state=0)
    return finding(find_leak(train, held_out[held_out["user"].isin(sample)]))


def _refuse_unused(passed: set[str], by: str) -> None:
    for name in sorted(passed.difference(_SPLITS[by][1])):
        raise click.UsageError(f"--{name.replace('_', '-')} does not apply to --by {by}.")
