"""The base of the models that read users' bundles, users' items and bundles' contents."""

from typing import Any, Literal

from ebrec_pyg.data import schema
from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network


class ThreeTableModel(EmbeddingModel):
    target: Literal["bundle"] = "bundle"

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return [schema.USER_BUNDLE, schema.USER_ITEM, schema.BUNDLE_ITEM]


class ThreeTableNetwork(Network):
    """Adds the two relations with items, and a table of items, by default as wide as the others."""

    def __init__(self, settings: Any, job: Job, item_dim: int | None = None) -> None:
        super().__init__(settings, job)
        self.user_item = job.relation(schema.USER_ITEM)
        self.bundle_item = job.relation(schema.BUNDLE_ITEM)
        self.items = self.table(self.user_item.shape[1], item_dim)
