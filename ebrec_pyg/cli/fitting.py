"""The `fit` command."""

from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import arguments, options, processes
from ebrec_pyg.cli.group import INTERRUPTED, say
from ebrec_pyg.cli.options import PATH


@click.command()
@arguments.data("data")
@click.option("--out", type=PATH, required=True, help="The model's folder. An earlier model is replaced.")
@options.model
@click.option("--valid", type=float, help="Share of pairs that chooses the epoch; 0 trains for all epochs.")
@click.option("--checkpoint", type=PATH, help="A folder from which the same command resumes.")
@options.columns
@options.seed
@options.device
@options.quiet
def fit(
    data: str,
    out: Path,
    valid: float | None,
    checkpoint: Path | None,
    columns: dict[str, str],
    seed: int,
    device: str,
    quiet: bool,
    **described: Any,
) -> None:
    """Train a model and save it.

    DATA is a folder with tables named user_bundle, user_item, bundle_item and impressions (CSV or
    Parquet), a folder from `ebrec split` or in CrossCBR's layout, or one of the names Youshu, NetEase and
    iFashion. It can also be an impression log: KuaiRand, MIND, ContentWise, or one file with the columns
    user, item (or bundle, or a list of either), clicked and time.

    The epoch is chosen on the folder's validation part, or else on a tenth of the pairs.
    With --valid, a validation part joins the training pairs.

    Ctrl-C saves the best epoch so far, and a second Ctrl-C ends at once. Under torchrun, all the
    processes train one model.

    \b
      ebrec fit tables/ --out model/
      ebrec fit Youshu --model crosscbr --preset youshu --set dim=128 --out model/
      ebrec fit log.csv --model rp3beta --transform dg --out model/
      torchrun --nproc-per-node 2 -m ebrec_pyg fit tables/ --checkpoint state/ --out model/
    """
    if checkpoint and checkpoint.resolve().is_relative_to(out.resolve()):
        raise click.UsageError("--checkpoint must lie outside --out, which holds only the model.")
    model, status = options.model_of(**described), 0
    eb.models.storage.check_destination(out)
    with processes.joined(device) as (group, device):
        given = _training_data(data, valid, columns)
        try:
            model.fit(
                **given, seed=seed, device=device, progress=not quiet, checkpoint=checkpoint, group=group
            )
        except eb.training.Interrupted:
            status = INTERRUPTED
        if processes.is_first(group):
            _save(model, out, was_interrupted=bool(status))
            saved = f"Saved {type(model).__name__} to {out}"
            resume = " The same command resumes the training." if checkpoint else ""
            cut = f"Interrupted. {saved}, with the best epoch so far.{resume}"
            say(cut if status else f"{saved}.")
    click.get_current_context().exit(status)


def _save(model: Any, out: Path, was_interrupted: bool) -> None:
    """A first Ctrl-C now would throw a whole fit away, so it lets the save end."""
    ctrl_c = eb.training.interrupts.CtrlC()
    with ctrl_c.watched(announce=True):
        if not was_interrupted:
            ctrl_c.defer()
        model.save(out)


def _training_data(data: str, valid: float | None, columns: dict[str, str]) -> dict[str, Any]:
    """`fit`'s graph, and its `valid` unless the default holds."""
    folder, held_out = eb.datasets.locate(data), []
    if eb.data.has_split(folder):
        parts = eb.read_split(folder, columns)
        graph, held_out = parts.train if valid is None else parts.train_valid, parts.valid
    else:
        graph = eb.read_graph(folder, columns)
    choice = {"valid": valid} if valid is not None else {"valid": held_out} if len(held_out) else {}
    return {"graph": graph} | choice
