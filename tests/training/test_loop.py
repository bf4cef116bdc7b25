from types import SimpleNamespace
from typing import Generic, TypeVar

import pytest
import torch

import ebrec_pyg as eb
from ebrec_pyg.training import Batches, Schedule, Trainable, loop, train
from ebrec_pyg.training.team import Team


class Climber(Trainable):
    """Its gradient is constant, so each step of Adam adds exactly the learning rate."""

    def __init__(self):
        super().__init__()
        self.height = torch.nn.Parameter(torch.zeros(1, 1))

    def forward(self):
        return self.height, self.height

    def loss(self, batch):
        return -batch * self.height.sum()


def test_stops_early_and_restores_the_best_epoch():
    network = Climber()
    history = train(
        network, [1], Schedule(50, lr=1, patience=2), lambda x, _: {"ndcg@20": -abs(x.item() - 3)}
    )
    assert history["epoch"].tolist() == [1, 2, 3, 4, 5]
    assert history["loss"].tolist() == pytest.approx([0, -1, -2, -3, -4], abs=1e-4)
    assert network.height.item() == pytest.approx(3)


@pytest.mark.parametrize(("averaging", "height"), [(0, 3), (0.5, (1 + 2 * 2 + 4 * 3) / 7)])
def test_without_validation_the_last_weights_are_kept(averaging, height):
    network = Climber()
    train(network, [1], Schedule(3, lr=1, averaging=averaging, patience=1))
    assert network.height.item() == pytest.approx(height)


def test_only_batches_that_say_so_are_replayed():
    on_a_gpu = SimpleNamespace(replayable=True, random=SimpleNamespace(device=torch.device("cuda")))
    usual = Batches(torch.tensor([[0], [0]]), (1, 2), 1, 1, torch.Generator())
    for batches, expected in ((usual, True), (list(usual), False)):
        (passes,) = eb.InductiveEBRec().stages(on_a_gpu, batches)
        assert loop._can_replay(on_a_gpu, batches, Team()) is expected
        assert loop._can_replay(on_a_gpu, passes, Team()) is expected


def test_a_network_may_have_other_bases():
    class Own(Climber, Generic[TypeVar("T")]):
        pass

    assert Own[int]().height == 0


def test_divergence_has_a_name():
    with pytest.raises(eb.DivergenceError, match="epoch 1: the loss is nan"):
        train(Climber(), [float("nan")], Schedule(3, lr=1))
    with pytest.raises(eb.DivergenceError, match="scores are not finite"):
        train(Climber(), [1], Schedule(1, lr=1e30))


def test_progress_goes_to_stderr(capsys):
    train(Climber(), [1], Schedule(2, lr=1), progress="Climbing")
    out, err = capsys.readouterr()
    assert not out
    assert "Climbing: 100%" in err
