"""The `tune` command."""

import json
from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import arguments, options
from ebrec_pyg.cli.group import say
from ebrec_pyg.cli.options import PATH
from ebrec_pyg.errors import InputError


@click.command()
@arguments.data("data")
@click.option("--out", type=PATH, help="A folder for the winner. An earlier model is replaced.")
@options.model
@click.option("--trials", type=click.IntRange(min=1), default=50, help="Fits in all.")
@click.option("--random-trials", type=click.IntRange(min=0), default=16, help="Before the Bayesian ones.")
@click.option("--graphs", metavar="NAME[,NAME...]", help="Search among traditional, up, dg and weighted.")
@click.option("--study", type=PATH, help="A JSON file that keeps the trials. The same command resumes.")
@click.option("--no-refit", is_flag=True, help="Keep the validation pairs out of the winner.")
@options.columns
@options.seed
@options.device
@options.quiet
def tune(
    data: str,
    out: Path | None,
    trials: int,
    random_trials: int,
    graphs: str | None,
    study: Path | None,
    no_refit: bool,
    columns: dict[str, str],
    seed: int,
    device: str,
    quiet: bool,
    **described: Any,
) -> None:
    """Search a model's settings, and print the best as JSON.

    DATA is as for `fit`. Trials are scored by NDCG@20 on its validation part, or else on a tenth of the
    pairs. The test part is never scored. Settings that you give are not searched.

    \b
      ebrec tune split/ --model lightgcn --trials 20 --study search.json --out model/
      ebrec tune log.csv --model rp3beta --graphs traditional,up,dg,weighted --out model/
    """
    model = options.model_of(**described)
    if out:
        eb.models.storage.check_destination(out)
        if study and study.resolve().is_relative_to(out.resolve()):
            raise click.UsageError("--study must lie outside --out, which holds only the model.")
    found = eb.tune(
        model,
        _split_of(eb.datasets.locate(data), columns, model.target, seed),
        trials=trials,
        random_trials=random_trials,
        graphs=graphs.lower().split(",") if graphs else (),
        refit=not no_refit,
        study=study,
        seed=seed,
        device=device,
        progress=not quiet,
    )
    winner = found.model.describe()
    settings = {name: winner["settings"][name] for name in found.settings}
    result = {"model": winner["model"], "settings": settings, "ndcg@20": found.score}
    click.echo(json.dumps(result | {"seed": seed, "versions": eb.models.storage.versions()}, indent=2))
    if out:
        found.model.save(out)
        say(f"Saved {winner['model']} to {out}.")


def _split_of(path: Path, columns: dict[str, str], target: Any, seed: int) -> Any:
    """Data that is not split gets no test part, so that the refit learns from all of it."""
    if eb.data.has_split(path):
        return eb.read_split(path, columns)
    graph = eb.read_graph(path, columns)
    train, valid = eb.data.split.set_aside(graph, eb.data.schema.choose_target(graph, target), 0.1, seed)
    if valid is None:
        raise InputError(f"No user in {path} has two pairs, so none can be held out to tune on.")
    return eb.Split(train, valid, valid.iloc[:0], graph)
