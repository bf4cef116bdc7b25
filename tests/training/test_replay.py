"""What `Replay` asks of an epoch, checked without a GPU. `test_gpu` checks the replay itself."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import ebrec_pyg as eb
from ebrec_pyg.models import Network
from ebrec_pyg.nn import losses
from ebrec_pyg.training import loop
from tests.test_gpu import REPLAYED

WAITS_FOR_THE_DEVICE = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Recording(TorchDispatchMode):
    """Each operation, with the shapes and plain numbers that a CUDA graph would freeze."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = [], set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        def frozen(value):
            if isinstance(value, torch.Tensor):
                return tuple(value.shape), value.dtype
            return None if isinstance(value, torch.Generator | torch.ScriptObject) else value

        self.calls.append((operation, tree_map(frozen, (arguments, options))))
        if operation is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in arguments[1])
        else:
            waits = WAITS_FOR_THE_DEVICE & set(operation.tags) or "lift_fresh" in operation.name()
        if waits:
            self.waits.add(operation.name())
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("model", REPLAYED.values(), ids=REPLAYED)
def test_later_epochs_are_the_same_operations_and_read_nothing_back(model, planted, monkeypatch):
    epochs, run_epoch = [], loop._run_epoch

    def recorded(state, *arguments):
        assert state.network.replayable
        with Recording() as recording:
            epochs.append(recording)
            return run_epoch(state, *arguments)

    monkeypatch.setattr(loop, "_run_epoch", recorded)
    monkeypatch.setattr(losses, "tally", losses._padded_tally)
    model.with_settings(epochs=3).fit(planted.train, valid=0)
    assert epochs[1].calls == epochs[2].calls
    assert not epochs[1].waits


def test_adam_is_capturable_only_while_it_is_recorded(planted, monkeypatch):
    flags, run_epoch = [], loop._run_epoch

    def noted(state, *arguments):
        loss = run_epoch(state, *arguments)
        flags.append(state.optimizer.param_groups[0]["capturable"])
        return loss

    expected = eb.MFBPR(epochs=2).fit(planted.train, valid=0).recommend()
    monkeypatch.setattr(loop, "_can_replay", lambda *_: True)
    monkeypatch.setattr(loop, "Replay", lambda work, generator: work)
    monkeypatch.setattr(loop, "_run_epoch", noted)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: len(flags) == 1)
    assert eb.MFBPR(epochs=2).fit(planted.train, valid=0).recommend().equals(expected)
    assert flags == [False, True]


def test_a_subclass_is_not_replayed_unless_it_says_so():
    class Own(Network):
        pass

    assert eb.models.Network.replayable
    assert not Own.replayable
