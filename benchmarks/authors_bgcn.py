"""Time training epochs of a checkout of BGCN, and print their seconds as a line of JSON."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch


def bgcn(checkout: Path, data: Path, epochs: int, scratch: Path) -> list[float]:
    """Their `main.py` insists on a GPU, so this calls their data set, model and training function itself."""
    sys.path.insert(0, str(checkout))
    dataset, model, loss, train = map(import_module, ("dataset", "model", "loss", "train"))
    config, device = import_module("config").CONFIG, torch.device("cpu")
    (scratch / "timed").mkdir()
    for file in data.glob("*.txt"):
        (scratch / "timed" / file.name.replace("data_size", "timed_data_size")).symlink_to(file)
    pairs, _, items, contents = dataset.get_dataset(str(scratch), "timed")
    rates = (config[name][0] for name in ("decays", "message_dropouts", "node_dropouts"))
    graphs = [pairs.ground_truth_u_b, items.ground_truth_u_i, contents.ground_truth_b_i]
    network = model.BGCN(model.BGCN_Info(64, *rates, 2), contents, graphs, device)
    optimizer = torch.optim.Adam(network.parameters(), config["lrs"][0])
    loader = torch.utils.data.DataLoader(pairs, 2048, shuffle=True, num_workers=8)
    seconds = []
    for epoch in range(epochs):
        started = time.perf_counter()
        train.train(network, epoch, loader, optimizer, device, config, loss.BPRLoss("mean"))
        seconds.append(time.perf_counter() - started)
    return seconds


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(
            json.dumps({"epochs": bgcn(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), Path(folder))})
        )
