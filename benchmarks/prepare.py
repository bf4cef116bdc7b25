"""Write a data set as a split folder, so that every contender reads the same files."""

from pathlib import Path

import click
import numpy as np

import ebrec_pyg as eb

STAND_IN = "-stand-in"


def split_of(data: str, scale: float = 1) -> eb.Split:
    if data.endswith(STAND_IN):
        return eb.random_split(eb.datasets.stand_in(data.removesuffix(STAND_IN), scale))
    return eb.read_split(eb.datasets.locate(data))


@click.command()
@click.argument("data")
@click.argument("folder", type=Path)
@click.option("--scale", default=1.0, help="Times the size of a stand-in.")
@click.option("--preset", help="Write CrossCBR's layout, for the authors' code with these settings.")
def main(data: str, folder: Path, scale: float, preset: str | None) -> None:
    split = split_of(data, scale)
    if preset is None:
        eb.data.write_split(split, folder, ".parquet")
    else:
        write_for_authors(split, data, preset, folder)


def write_for_authors(split: eb.Split, data: str, preset: str, folder: Path) -> None:
    if Path(data).name.lower() == preset:
        (folder / "is_published").touch()
    tables = eb.data.to_frames(split.train)
    train = tables.pop("user_bundle")
    tables |= {"user_bundle_train": train, "user_bundle_tune": split.valid, "user_bundle_test": split.test}
    ids = {kind: eb.IdMap.of(split.train, kind) for kind in ("user", "bundle", "item")}
    for name, table in tables.items():
        positions = table.assign(**{kind: ids[kind].positions(table[kind]) for kind in ids if kind in table})
        positions[name.split("_")[:2]].to_csv(folder / f"{name}.txt", sep="\t", header=False, index=False)
    (folder / "data_size.txt").write_text("\t".join(str(len(one)) for one in ids.values()))

    # The authors' EBRec reads its pseudo items from a file. Random ones cost it as much as real ones.
    shape = len(ids["user"]), eb.EBRec.preset(preset).pseudo_items
    np.save(folder / "random_items.npy", np.random.default_rng(0).integers(len(ids["item"]), size=shape))


if __name__ == "__main__":
    main()
