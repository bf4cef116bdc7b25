"""A researcher's model that is built from torch's own layers."""

import pytest
import torch

import ebrec_pyg as eb
from ebrec_pyg.models import EmbeddingModel, Network


class Layered(EmbeddingModel):
    def network(self, job):
        return LayeredNetwork(self, job)


class LayeredNetwork(Network):
    def __init__(self, settings, job):
        super().__init__(settings, job)
        self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(settings.dim), torch.nn.Dropout(0.5))

    def forward(self):
        return self.users, self.layers(self.targets)

    def loss(self, batch):
        assert self.training
        return super().loss(batch)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_it_serves_its_best_epoch_without_dropout(planted, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    model = Layered(dim=16, patience=3).fit(planted.train, planted.valid, device=device)
    scores = model.history["ndcg@20"]
    assert scores.iloc[-1] < scores.max() == pytest.approx(eb.evaluate(model, planted.valid)["ndcg@20"])
    assert model.ranker.score.targets.all()
