import pytest

from ebrec_pyg.training import Schedule, best_lengths, train_stages
from tests.training.test_loop import Climber


@pytest.mark.parametrize(("summit", "lengths"), [(2, [2, 0]), (3.2, [3, 2])])
def test_a_stage_starts_from_the_best_weights_and_is_undone_if_worse(summit, lengths):
    network, stages = Climber(), [[1], [1]]
    history = train_stages(
        network, stages, Schedule(3, lr=1), lambda x, _: {"ndcg@20": -abs(x.item() - summit)}
    )
    assert history["epoch"].tolist() == [1, 2, 3, 4, 5, 6]
    assert history["stage"].tolist() == [1, 1, 1, 2, 2, 2]
    assert best_lengths(history) == lengths
    assert network.height.item() == pytest.approx(summit)


def test_without_validation_the_stages_run_for_their_lengths():
    network = Climber()
    train_stages(network, [[1], [9], [-1]], Schedule(9, lr=1), lengths=[3, 0, 1])
    assert network.height.item() == pytest.approx(2.9)
