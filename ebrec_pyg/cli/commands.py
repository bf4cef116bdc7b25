"""Arguments in, tables out. Results go to stdout, and everything else to stderr."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import options, studies
from ebrec_pyg.cli.options import PATH
from ebrec_pyg.errors import EbrecError


class _Commands(click.Group):
    """Prints the user's errors and warnings as plain lines."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has had enough.
        except (EbrecError, OSError, MemoryError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(eb.__version__)
def main() -> None:
    """Recommend bundles (playlists, outfits, kits) from tables of who took what.

    \b
      ebrec demo
      ebrec split tables/ --out split/
      ebrec fit split/ --out model/
      ebrec evaluate model/ split/
      ebrec recommend model/ --k 10
    """


@main.command()
@options.seed
def demo(seed: int) -> None:
    """Fit, evaluate and recommend on generated data, with no download."""
    parts = eb.random_split(eb.datasets.synthetic(seed=seed), seed=seed)
    sizes = ", ".join(f"{parts.train[kind].num_nodes:,} {kind}s" for kind in parts.train.node_types)
    _say(f"Generated {sizes}, with planted tastes.")
    models = [model.fit(parts.train, parts.valid, seed=seed) for model in (eb.Popularity(), eb.EBRec())]
    click.echo(f"{'Held-out pairs':<16}{'Recall@20':>10}{'NDCG@20':>10}")
    for model in models:
        metrics = eb.evaluate(model, parts.test)
        click.echo(f"{type(model).__name__:<16}{metrics['recall@20']:>10.4f}{metrics['ndcg@20']:>10.4f}")
    click.echo(f"\n{models[-1].recommend([0, 1], k=3).to_string(index=False)}")


@main.command()
@click.argument("data")
@click.option("--out", type=PATH, required=True, help="A new or empty folder.")
@click.option("--valid", default=0.1, help="Share of pairs for choosing the epoch.")
@click.option("--test", default=0.2, help="Share of pairs for the final score.")
@click.option("--target", type=click.Choice(["bundle", "item"]), help="Whose pairs. By default bundles.")
@click.option(
    "--format", "suffix", type=click.Choice(["csv", "parquet"]), default="csv", help="Of the files."
)
@options.columns
@options.seed
def split(
    data: str,
    out: Path,
    valid: float,
    test: float,
    target: Any,
    suffix: str,
    columns: dict[str, str],
    seed: int,
) -> None:
    """Hold out random shares of each user's pairs.

    DATA is as for `fit`. The parts of a public data set are joined and split anew.

    \b
      ebrec split tables/ --out split/ --column customer=user
    """
    graph = eb.data.read_all(eb.datasets.locate(data), columns)
    parts = eb.random_split(graph, valid, test, seed=seed, target=target)
    eb.data.write_split(parts, out, f".{suffix}")
    _say(f"Wrote {out}, with {len(parts.valid):,} validation and {len(parts.test):,} test pairs.")
    if others := graph.num_edges - parts.train.num_edges - len(parts.valid) - len(parts.test):
        _say(f"Left out {others:,} rows of other tables, which would give those pairs away.")


@main.command()
@click.argument("data")
@click.option("--out", type=PATH, required=True, help="The model's folder. An earlier model is replaced.")
@click.option(
    "--model", "name", default="ebrec", help="ebrec, crosscbr, lightgcl, lightgcn, mfbpr or popularity."
)
@click.option("--preset", help="The authors' settings for youshu, netease or ifashion.")
@click.option("--epochs", type=int, help="The most epochs; short for --set epochs=N.")
@options.settings
@click.option("--valid", type=float, help="Share of pairs that chooses the epoch; 0 trains for all epochs.")
@options.columns
@options.seed
@options.device
@click.option("--quiet", is_flag=True, help="No progress bar.")
def fit(
    data: str,
    out: Path,
    name: str,
    preset: str | None,
    epochs: int | None,
    settings: dict[str, str],
    valid: float | None,
    columns: dict[str, str],
    seed: int,
    device: str,
    quiet: bool,
) -> None:
    """Train a model and save it.

    DATA is a folder with tables named user_bundle, user_item and bundle_item (CSV or Parquet), a folder
    from `ebrec split` or in CrossCBR's layout, or one of the names Youshu, NetEase and iFashion.
    The epoch is chosen on the folder's validation part, or else on a tenth of the pairs.
    With --valid, a validation part joins the training pairs.

    \b
      ebrec fit tables/ --out model/
      ebrec fit Youshu --model crosscbr --preset youshu --set dim=128 --out model/
    """
    changes: dict[str, Any] = {
        key: None if text.lower() == "none" else text for key, text in settings.items()
    }
    if epochs is not None:
        changes["epochs"] = epochs
    kind = eb.models.model_class(name)
    model = kind.preset(preset, **changes) if preset else kind(**changes)
    eb.models.storage.check_destination(out)

    folder, held_out = eb.datasets.locate(data), []
    if eb.data.has_split(folder):
        parts = eb.read_split(folder, columns)
        graph, held_out = parts.train if valid is None else parts.train_valid, parts.valid
    else:
        graph = eb.read_graph(folder, columns)
    choice = {"valid": valid} if valid is not None else {"valid": held_out} if len(held_out) else {}
    model.fit(graph, **choice, seed=seed, device=device, progress=not quiet).save(out)
    _say(f"Saved {kind.__name__} to {out}.")


@main.command()
@click.argument("folder", metavar="MODEL", type=PATH)
@click.argument("test")
@options.cutoffs
@options.filters
@options.columns
@options.device
def evaluate(
    folder: Path, test: str, k: list[int], columns: dict[str, str], device: str, **filters: Any
) -> None:
    """Print Recall and NDCG as JSON.

    TEST is a table of held-out pairs, a folder with a test part, or the name of a public data set.

    \b
      ebrec evaluate model/ split/ --k 20,40
    """
    model = eb.load(folder, device)
    catalogue = model.ranker.catalogue
    held_out = eb.data.read_held_out(eb.datasets.locate(test), columns)
    eb.ranking.HeldOut(held_out, catalogue, test).refuse_training_pairs()
    studies.show_finding(eb.datasets.locate(test), columns)
    metrics = eb.evaluate(model, held_out, k, **options.ranking_filters(catalogue.target, columns, **filters))
    click.echo(json.dumps(metrics, indent=2))


def _say(message: str) -> None:
    click.echo(message, err=True)
