"""Write a data set in CrossCBR's layout, so that every contender reads the same files."""

import sys
from pathlib import Path

import numpy as np

import ebrec_pyg as eb

STAND_IN = "-stand-in"


def prepare(data: str, preset: str, folder: Path) -> None:
    if data.endswith(STAND_IN):
        split = eb.random_split(eb.datasets.stand_in(data.removesuffix(STAND_IN)))
    else:
        source = eb.datasets.locate(data)
        split = eb.read_split(source)
        if source.name.lower() == preset:
            (folder / "is_published").touch()
    tables = eb.data.to_frames(split.train)
    train = tables.pop("user_bundle")
    tables |= {"user_bundle_train": train, "user_bundle_tune": split.valid, "user_bundle_test": split.test}
    ids = {kind: eb.IdMap.of(split.train, kind) for kind in ("user", "bundle", "item")}
    for name, table in tables.items():
        positions = [ids[kind].positions(table[kind]) for kind in name.split("_")[:2]]
        np.savetxt(folder / f"{name}.txt", np.transpose(positions), "%d", "\t")
    (folder / "data_size.txt").write_text("\t".join(str(len(one)) for one in ids.values()))

    # The authors' EBRec reads its pseudo items from a file. Random ones cost it as much as real ones.
    shape = len(ids["user"]), eb.EBRec.preset(preset).pseudo_items
    np.save(folder / "random_items.npy", np.random.default_rng(0).integers(len(ids["item"]), size=shape))


if __name__ == "__main__":
    prepare(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
