from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network


class MFBPR(EmbeddingModel):
    """Matrix factorisation with the BPR loss (Rendle et al. 2009, https://arxiv.org/abs/1205.2618).

    It departs from the paper in using Adam, with L2 on the whole tables instead of the batch's rows.
    """

    vectors_per_node = 8
    presets = {"youshu": {}}

    def network(self, job: Job) -> Network:
        return Network(self, job)
