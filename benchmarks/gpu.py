"""CrossCBR and EBRec on a GPU, beside their authors' code and beside what the card's memory allows."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import torch

import ebrec_pyg as eb
from benchmarks import authors
from benchmarks.contender import CUTOFFS
from benchmarks.epochs import BRIEF
from benchmarks.prepare import split_of, write_for_authors
from benchmarks.process import CHECKOUT
from ebrec_pyg.models.crosscbr import CrossCBRNetwork
from ebrec_pyg.models.job import Job

HEADS = ["", "first epoch, s", "recording, s", "epoch, s", "step, ms", "times the floor", "evaluation, s"]


@click.command()
@click.argument("data")
@click.option("--preset", type=click.Choice(["youshu", "netease", "ifashion"]), default="youshu")
@click.option("--crosscbr", type=CHECKOUT, help="A checkout of mysbupt/CrossCBR.")
@click.option("--ebrec", type=CHECKOUT, help="A checkout of answermycode/EBRec.")
def main(data: str, preset: str, **checkouts: Path | None) -> None:
    """DATA is a split folder, a data set's name, netease-stand-in or ifashion-stand-in."""
    split, source = split_of(data), torch.empty(2**28, device="cuda")
    bandwidth = 2 * source.nbytes / _seconds(source.clone)
    del source
    click.echo(f"{data} on {torch.cuda.get_device_name()}, which copies {bandwidth / 1e12:.2f} TB/s\n")
    click.echo(f"| {' | '.join(HEADS)} |\n{'| --- ' * len(HEADS)}|")
    with TemporaryDirectory() as scratch:
        write_for_authors(split, data, preset, Path(scratch))
        for kind in (eb.CrossCBR, eb.EBRec):
            name, brief = kind.__name__, {key: BRIEF[key] for key in BRIEF if key in kind.model_fields}
            model = kind.preset(preset, epochs=7, **brief)
            model.fit(split.train, split.valid, device="cuda", progress=False)
            first, recording, *replays = model.history["seconds"]
            job = Job.of(split.train, None, 0, 0, "cuda", False)
            network = model.network(replace(job, graph=model.prepare(job)))
            epoch, evaluation = median(replays), _evaluation_seconds(model, network, split)
            step = epoch / -(-len(network.interactions.weight) // model.batch_size)
            gap = step / (_least_bytes(network) / bandwidth)
            cells = [first, recording, epoch, 1000 * step, gap, evaluation]
            click.echo(f"| `{name}.preset` | {' | '.join(f'{cell:.3g}' for cell in cells)} |")
            if checkout := checkouts[name.lower()]:
                theirs = authors.run(name, checkout, Path(scratch), preset, 2, Path(scratch, name))
                trained, evaluated = theirs.epochs[-1], min(theirs.evaluations)
                click.echo(
                    f"| {name}, authors' code | {theirs.epochs[0]:.3g} | | "
                    f"{trained:.3g} ({trained / epoch:.0f}x) | | | "
                    f"{evaluated:.3g} ({evaluated / evaluation:.0f}x) |"
                )


def _evaluation_seconds(model: eb.CrossCBR, network: CrossCBRNetwork, split: eb.Split) -> float:
    """A fitted model keeps its vectors, but the authors' figure includes encoding."""

    @torch.no_grad()
    def evaluate() -> None:
        network()
        eb.evaluate(model, split.test, CUTOFFS, metrics=["recall", "ndcg"])

    return _seconds(evaluate)


def _least_bytes(network: CrossCBRNetwork) -> int:
    """Adam's seven passes over the tables, and each sparse product's entries, input and output, both ways."""
    products = [*network.intact]
    products += [network.enhanced, network.interactions] if hasattr(network, "enhanced") else []
    moved = sum(8 * len(matrix.weight) + 4 * network.settings.dim * sum(matrix.shape) for matrix in products)
    return 7 * sum(table.nbytes for table in network.parameters()) + 2 * moved


def _seconds(work: Callable[[], object]) -> float:
    moments = []
    for _ in range(8):
        work()
        torch.cuda.synchronize()
        moments.append(time.perf_counter())
    return median(after - before for before, after in pairwise(moments))


if __name__ == "__main__":
    main()
