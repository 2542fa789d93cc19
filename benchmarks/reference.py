"""IntSE layer by layer, as in the paper: the tests' reference and the benchmarks' plain baseline."""

import torch
from torch import nn
from torch.nn import functional as F


class PlainIntSE(nn.Module):
    """Starts as a copy of a fast `intse.models.intse.IntSE` built from `settings`."""

    def __init__(self, fast, settings):
        super().__init__()
        boards, height, width = fast.places.shape
        channels, dimension, kernel = boards * settings.filters, settings.dimension, settings.kernel
        hidden = max(1, channels // settings.reduction)
        mode = "circular" if settings.padding == "circular" else "zeros"
        margin = 0 if settings.padding == "none" else kernel // 2
        self.map_shape = [side + 2 * margin - kernel + 1 for side in (height, width)]
        self.register_buffer("places", fast.places.clone())
        self.entities = nn.Embedding(fast.entity_count, dimension)
        self.relations = nn.Embedding(2 * fast.relation_count, dimension)
        self.bias = nn.Parameter(torch.zeros(fast.entity_count))
        self.input_norm = nn.BatchNorm2d(boards)
        self.input_dropout = nn.Dropout(settings.input_dropout)
        self.convolution = nn.Conv2d(1, settings.filters, kernel, 1, margin, bias=False, padding_mode=mode)
        self.map_norm = nn.BatchNorm2d(channels)
        self.attends = settings.attention != "none"
        if self.attends:
            self.reduce, self.expand = nn.Conv2d(channels, hidden, 1), nn.Conv2d(hidden, channels, 1)
            self.gate_dropout = nn.Dropout(settings.gate_dropout if settings.attention == "lpsenet" else 0)
        self.channel_dropout = nn.Dropout2d(settings.channel_dropout)
        self.linear = nn.Linear(channels * self.map_shape[0] * self.map_shape[1], dimension)
        self.hidden_dropout = nn.Dropout(settings.hidden_dropout)
        self.hidden_norm = nn.BatchNorm1d(dimension)
        self.last_relu = settings.last_relu
        self.load_state_dict(self.translated(fast.state_dict()))

    def forward(self, entities, relations):
        boards = torch.cat([self.entities(entities), self.relations(relations)], 1)[:, self.places]
        boards = self.input_dropout(self.input_norm(boards))
        maps = self.convolution(boards.flatten(0, 1)[:, None]).view(len(boards), -1, *self.map_shape)
        maps = self.map_norm(maps).relu()
        if self.attends:
            squeezed = self.reduce(F.adaptive_avg_pool2d(maps, 1)).relu()
            maps = maps * self.expand(self.gate_dropout(squeezed)).sigmoid()
        hidden = self.hidden_norm(self.hidden_dropout(self.linear(self.channel_dropout(maps).flatten(1))))
        return (hidden.relu() if self.last_relu else hidden) @ self.entities.weight.T + self.bias

    def translated(self, tensors):
        """The fast model's weights or gradients, under this model's names and in its shapes."""
        renames = {
            "entities.bias": "bias",
            "convolution.filters": "convolution.weight",
            "convolution.norm": "map_norm",
            "gate.": "",
            "projection": "linear",
        }
        own, result = self.state_dict(), {}
        for name, tensor in tensors.items():
            if name == "projection.weight":
                tensor = tensor.view(len(tensor), *self.map_shape, -1).permute(0, 3, 1, 2)
            for old, new in renames.items():
                name = name.replace(old, new)
            result[name] = tensor.reshape(own[name].shape)
        return result
