"""Accuracy, speed and memory beside CrossCBR and EBRec, one process after another."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.process import CHECKOUT, Result, run_python


@click.command()
@click.argument("data")
@click.option("--preset", type=click.Choice(["youshu", "netease", "ifashion"]), default="youshu")
@click.option(
    "--crosscbr", type=CHECKOUT, help="A checkout of mysbupt/CrossCBR. Else PyG's LGConv is the baseline."
)
@click.option("--ebrec", type=CHECKOUT, help="A checkout of answermycode/EBRec.")
@click.option("--epochs", type=click.IntRange(min=1), help="For every contender, instead of its own number.")
@click.option(
    "--ndcg", type=float, help="The validation NDCG@20 to time. By default 98% of the baseline's best."
)
def main(
    data: str, preset: str, crosscbr: Path | None, ebrec: Path | None, epochs: int | None, ndcg: float | None
) -> None:
    """DATA is a split folder, a data set's name, netease-stand-in or ifashion-stand-in."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run_python("-m", "benchmarks.prepare", data, folder, "--preset", preset)

        def ours(name: str, model: str, preset: str | None) -> Result:
            click.echo(f"Running {name}", err=True)
            changes = {"epochs": epochs} if epochs else {}
            job = {"data": scratch, "model": model, "preset": preset, "changes": changes}
            run = run_python("-m", "benchmarks.contender", json.dumps(job))
            found = run.printed
            found["curve"] = [(moment - run.started, value) for moment, value in found["curve"]]
            return Result(name, **found, seconds=run.seconds, megabytes=run.megabytes)

        def theirs(model: str, checkout: Path) -> Result:
            from benchmarks import authors  # Needs the bench extra.

            click.echo(f"Running the authors' {model}", err=True)
            return authors.run(f"{model}, authors' code", checkout, folder, preset, epochs, folder / model)

        first = (
            theirs("CrossCBR", crosscbr) if crosscbr else ours("CrossCBR on LGConv", "StockCrossCBR", preset)
        )
        rows = [(first, first), (ours("CrossCBR.preset", "CrossCBR", preset), first)]
        second = theirs("EBRec", ebrec) if ebrec else first
        rows += [(second, second)] if ebrec else []
        rows += [(ours("EBRec.preset", "EBRec", preset), second), (ours("EBRec()", "EBRec", None), first)]
        rows += [(ours(f"{model}()", model, None), first) for model in ("InductiveEBRec", "Blend")]

    goal = ndcg or 0.98 * max(value for _, value in first.curve)
    click.echo(
        f"{data}, preset {preset}; {os.cpu_count()} {platform.machine()} cores; torch {version('torch')}\n"
    )
    click.echo(table(rows, goal))


def table(rows: list[tuple[Result, Result]], goal: float) -> str:
    """Markdown. In brackets: how many times less than the row's baseline."""

    def costs(result: Result) -> list[float | None]:
        reached = next((moment for moment, value in result.curve if value >= goal), None)
        return [median(result.epochs), median(result.evaluations), reached, result.seconds, result.megabytes]

    header = ["", "epochs", "Recall@20", "NDCG@20", "epoch, s", "evaluation, s", f"to NDCG {goal:.4f}, s"]
    lines = [[*header, "whole run, s", "peak MB"], ["---"] * 9]
    for result, baseline in rows:
        cells = [result.name, str(len(result.epochs)), f"{result.recall:.4f}", f"{result.ndcg:.4f}"]
        for cost, other in zip(costs(result), costs(baseline), strict=True):
            text = "never" if cost is None else f"{cost:.0f}" if cost >= 100 else f"{cost:.3g}"
            cells.append(
                f"{text} ({other / cost:.1f}x)" if cost and other and result is not baseline else text
            )
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    main()
