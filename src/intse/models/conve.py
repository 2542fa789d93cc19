"""ConvE (Dettmers et al. 2018): IntSE with stacked embeddings, no padding and no attention."""

from intse.models.intse import InteractE
from intse.models.parts.layout import two_upright_grids
from intse.models.registry import register

PUBLISHED_WN = {
    "filters": 32,
    "kernel": 3,
    "channel_dropout": 0.2,
    "hidden_dropout": 0.3,
    "regime": "1-n",
    "learning_rate": 0.003,
    "epochs": 1000,
}


@register("conve")
class ConvE(InteractE):
    published = {"fb": {**PUBLISHED_WN, "hidden_dropout": 0.5}, "wn": PUBLISHED_WN}
    # Stacked embeddings meet only along one seam, and learn little of each other without the last ReLU.
    recipe = {"filters": 8, "kernel": 3, "last_relu": True}
    defining = {"reshaping": "stacked", "grid_height": 0, "padding": "none", "attention": "none"}
    grid_shape = staticmethod(two_upright_grids)
