"""Time a checkout of CrossCBR, EBRec or MultiCBR from outside, by when its `train.py` prints."""

import re
from pathlib import Path

import yaml

from benchmarks.process import Result, Transcript, run_python

_STEP = re.compile(r"^epoch: (\d+), loss: [\d.]+, bpr_loss: ([\d.]+), c_loss: ([\d.]+)")
_METRICS = re.compile(r"Top_20, (Val|Test): +recall: ([\d.]+), ndcg: ([\d.]+)")
_SECTIONS = {"youshu": "Youshu", "netease": "NetEase", "ifashion": "iFashion"}


def run(name: str, checkout: Path, data: Path, preset: str, epochs: int | None, scratch: Path) -> Result:
    """Run their script, unchanged, in a scratch folder with the data and their settings."""
    section = _SECTIONS[preset]
    settings = yaml.safe_load((checkout / "config.yaml").read_text(encoding="utf-8"))[section]
    settings["epochs"] = epochs or settings["epochs"]
    settings["test_interval"] = min(settings["test_interval"], settings["epochs"])
    # A suffix selects the same settings, and keeps EBRec from starting at its shipped Youshu checkpoint.
    dataset = f"{section}_timed"
    folder = scratch / "datasets" / dataset
    folder.mkdir(parents=True)
    for file in data.glob("*.txt"):
        (folder / file.name.replace("data_size", f"{section}_data_size")).symlink_to(file)
    if "enhance" in settings:
        shipped = checkout / "datasets" / section / settings["enhance"].lstrip("/")
        pseudo_items = shipped if (data / "is_published").exists() else data / "random_items.npy"
        (folder / shipped.name).symlink_to(pseudo_items)
    (scratch / "config.yaml").write_text(yaml.safe_dump({section: settings}))
    return read_transcript(name, run_python(checkout / "train.py", "-d", dataset, folder=scratch))


def read_transcript(name: str, transcript: Transcript) -> Result:
    """An epoch runs from its progress bar's first line to the last change of its losses.

    After that last step, and before the first line of metrics, they evaluate on two parts.
    """
    epochs, evaluations, curve, tests = [], [], [], []
    started, stepped, last_step, evaluated = 0.0, 0.0, None, False
    for moment, line in transcript.lines:
        if line.lstrip().startswith("0%"):
            started, evaluated = moment, False
            epochs.append(0.0)
        elif (step := _STEP.match(line)) and step.groups() != last_step:
            stepped, last_step = moment, step.groups()
            epochs[-1] = stepped - started
        if "Val: " in line and not evaluated:
            evaluations.append((moment - stepped) / 2)
            evaluated = True
        if metrics := _METRICS.search(line):
            if metrics[1] == "Val":
                curve.append((moment, float(metrics[3])))
            else:
                tests.append((float(metrics[2]), float(metrics[3])))
    recall, ndcg = tests[max(range(len(curve)), key=lambda index: curve[index][1])]
    return Result(name, recall, ndcg, epochs, evaluations, curve, transcript.seconds, transcript.megabytes)
