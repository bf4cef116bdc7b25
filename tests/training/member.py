"""One of two processes of a host program. It prints what it found as JSON. Arguments: a folder, a rank."""

import json
import signal
import sys
from pathlib import Path

import pandas as pd
import torch.distributed as dist

import ebrec_pyg as eb
from ebrec_pyg.models import network
from ebrec_pyg.ranking import blocks

MODELS = {
    "hidden": eb.EBRec(epochs=3, dim=16, generator=eb.MFBPR(epochs=1, batch_size=500)),
    "stages": eb.BGCN(epochs=2, dim=8, batch_size=200),
    "stopping": eb.MFBPR(epochs=40, patience=1, lr=0.3, batch_size=200),
    "empty shares": eb.MFBPR(epochs=1, batch_size=3),
    "replicated": eb.UltraGCN(epochs=2, batch_size=200),
    "parts": eb.Blend(epochs=2),
    "sampled": eb.InductiveEBRec(epochs=2, softmax_limit=10),
}


def data():
    return eb.random_split(eb.datasets.synthetic(users=70, items=80, bundles=40, tastes=4))


def summary(model, split):
    return {
        "loss": model.history["loss"].tolist(),
        "valid": model.history["ndcg@20"].tolist(),
        "test": eb.evaluate(model, split.test)["ndcg@20"],
        "best": model.recommend(k=1)["score"].tolist(),
    }


def refusal(**call):
    try:
        eb.MFBPR(epochs=1, batch_size=500).fit(**call, progress=False, group=dist.group.WORLD)
    except eb.InputError as error:
        return str(error)


def main(folder, rank):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    split, group = data(), dist.group.WORLD
    found = {
        name: summary(model.fit(split.train, progress=False, group=group), split)
        for name, model in MODELS.items()
    }
    if rank == 1:  # A fit that is given no group waits for nobody.
        eb.MFBPR(epochs=1).fit(split.train, progress=False)
    found["seeds"] = refusal(graph=split.train, seed=rank)
    refusal(graph=split.train, checkpoint=folder / "shared")
    dist.barrier()
    found["resumed seeds"] = refusal(graph=split.train, seed=rank, checkpoint=folder / "shared")
    refusal(graph=split.train, checkpoint=folder / f"own{rank}")
    found["folders"] = refusal(graph=split.train, checkpoint=folder / f"own{rank}")

    blocks._MOST_USERS, model = 16, MODELS["parts"]
    frames = list(model.recommend_in_blocks(group=group))
    found["lists"] = (
        len(frames),
        bool(frames) and pd.concat(frames, ignore_index=True).equals(model.recommend()),
    )

    rows, bpr_loss = [], network.bpr_loss

    def counted(positive, negative):
        rows.append(len(positive))
        if rank == 1 and len(rows) == 2 * eb.MFBPR.steps_per_epoch + 1:
            signal.raise_signal(signal.SIGINT)
        return bpr_loss(positive, negative)

    network.bpr_loss = counted
    try:
        eb.MFBPR().fit(split.train, split.valid, progress=False, group=group)
    except eb.training.Interrupted as interrupt:
        found["epochs"], found["rows"] = len(interrupt.model.history), sum(rows[:-1])
    dist.barrier()  # Old versions of torch can hang on dropping a group whose threads are still busy.
    dist.destroy_process_group()
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
