"""Each model's score for one fact, written plainly from its specification."""

import math

import torch
from torch.nn import functional as F


def norm(layer, values):
    """Batch norm in eval mode, on one example with its channels first."""
    return F.batch_norm(values[None], layer.running_mean, layer.running_var, layer.weight, layer.bias)[0]


def convolve(part, board, mode, filters=None):
    filters = part.filters if filters is None else filters
    board = F.pad(board[None], [filters.shape[-1] // 2] * 4, mode) if mode else board[None]
    return F.conv2d(board, filters)[0]


def maps_of(part, board, mode):
    return norm(part.norm, convolve(part, board, mode)).relu()


def excited(gate, maps):
    return maps * gate.expand(gate.reduce(maps.mean((1, 2))).relu()).sigmoid()[:, None, None]


def spatially_gated(gate, maps, mode):
    return maps * convolve(None, torch.stack([maps.mean(0), maps.amax(0)]), mode, gate.slide.weight).sigmoid()


def head(model, maps, o):
    hidden = norm(model.hidden_norm, model.projection(maps.permute(1, 2, 0).flatten())).relu()
    return hidden @ model.entities.weight[o] + model.entities.bias[o]


def intse_with(attend):
    def score(model, s, r, o):
        board = torch.cat([model.entities.weight[s], model.relations.weight[r]])[model.places]
        board = norm(model.input_norm, board)
        return head(model, attend(model, maps_of(model.convolution, board, "circular"), board), o)

    return score


def eca(model, maps, _):
    means, taps = F.pad(maps.mean((1, 2)), (1, 1)), model.gate.slide.weight.flatten()
    return torch.stack([channel * (means[c : c + 3] @ taps).sigmoid() for c, channel in enumerate(maps)])


def sknet(model, maps, board):
    gate, others = model.gate, maps_of(model.second_branch, board, "circular")
    z = gate.reduce((maps + others).mean((1, 2))).relu()
    shares = torch.stack([gate.first(z), gate.second(z)]).softmax(0)[..., None, None]
    return shares[0] * maps + shares[1] * others


def upright(*vectors):
    return torch.cat([vector.view(6, 3) for vector in vectors])[None]


def conve(model, s, r, o):
    board = norm(model.input_norm, upright(model.entities.weight[s], model.relations.weight[r]))
    return head(model, maps_of(model.convolution, board, None), o)


def conv_transe(model, s, r, o):
    subject, target = (norm(model.table_norm, model.entities.weight[e]) for e in (s, o))
    input_norm, _, filters, map_norm, *_ = model.features
    stacked = norm(input_norm, torch.stack([subject, model.relations.weight[r]]))
    maps = norm(map_norm, F.conv1d(stacked, filters.weight, filters.bias, padding=1)).relu()
    return norm(model.hidden_norm, model.projection(maps.flatten())).relu() @ target


def jointe(model, s, r, o):
    e, w = (
        norm(model.entity_norm, model.entities.weight[s]),
        norm(model.relation_norm, model.relations.weight[r]),
    )
    first, between, _, second = model.line_path
    line = second(norm(between, first(torch.stack([e, w]))).relu())[0]
    made = model.relation_filters(w), model.entity_filters(e)
    maps = torch.cat([F.conv2d(upright(x), f.view(-1, 1, 3, 3)) for x, f in zip((e, w), made, strict=True)])
    hidden = line + model.projection(norm(model.map_norm, maps).relu().flatten())
    return norm(model.hidden_norm, hidden).relu() @ model.entities.weight[o] + model.entities.bias[o]


def kmae(model, s, r, o):
    e, w = model.entities.weight[s], model.relations.weight[r]
    soft_e, soft_w = (
        torch.exp(-(x**2) / 2) for x in (norm(model.entity_norm, e), norm(model.relation_norm, w))
    )
    halves = []
    for stack, board in ((model.first, upright(soft_e, w)), (model.second, upright(e, soft_w))):
        maps = maps_of(stack.convolution, norm(stack.norm, board), None)
        halves.append(spatially_gated(stack.spatial_gate, excited(stack.gate, maps), "constant"))
    return head(model, torch.cat(halves), o)


def embeddings(model, s, r, o):
    """Of the fact itself: a model with no inverse relations scores (s, r⁻¹, o) as (o, r, s)."""
    if r >= len(model.relations.weight):
        s, r, o = o, r - model.relation_count, s
    return model.entities.weight[s], model.relations.weight[r], model.entities.weight[o]


def convkb_layers(model, columns):
    image = norm(model.input_norm, torch.stack(columns, 1)[None])
    maps = F.conv2d(image, model.filters.weight[:, :, None], model.filters.bias)
    return model.output(norm(model.map_norm, maps).relu().flatten())[0]


def directional(part, sequence, allowed):
    h = [F.elu(part.hidden(x)) for x in sequence]
    outputs = []
    for j in range(3):
        u = torch.zeros_like(h[j])
        if sources := [h[i] for i in range(3) if allowed(i, j)]:
            logits = torch.stack([5 * torch.tanh((part.source(x) + part.target(h[j])) / 5) for x in sources])
            u = (logits.softmax(0) * torch.stack(sources)).sum(0)
        gate = (part.gate_context(u) + part.gate_own(h[j])).sigmoid()
        outputs.append(gate * h[j] + (1 - gate) * u)
    return torch.stack(outputs)


def dmacm(model, *fact):
    x = embeddings(model, *fact)
    both = directional(model.onwards, x, lambda i, j: i < j) + directional(model.back, x, lambda i, j: i > j)
    return convkb_layers(model, list(both))


def as_complex(vector):
    return torch.complex(*vector.chunk(2))


def transe(model, *fact):
    s, r, o = embeddings(model, *fact)
    return 9 - (s + r - o).abs().sum()


def rotate(model, *fact):
    s, r, o = embeddings(model, *fact)
    return 9 - (as_complex(s) * torch.exp(1j * math.pi * r / ((9 + 2) / len(r))) - as_complex(o)).abs().sum()


def complex_product(model, *fact):
    s, r, o = map(as_complex, embeddings(model, *fact))
    return (s * r * o.conj()).sum().real


def tucker(model, *fact):
    s, r, o = embeddings(model, *fact)
    return norm(model.after[0], torch.einsum("i,k,kij->j", norm(model.before[0], s), r, model.core)) @ o


FORMULAS = {
    "intse": intse_with(lambda model, maps, _: excited(model.gate, maps)),
    "senet": intse_with(lambda model, maps, _: excited(model.gate, maps)),
    "interacte": intse_with(lambda model, maps, _: maps),
    "eca": intse_with(eca),
    "eca-prime": intse_with(lambda m, maps, _: maps * m.gate[0](maps.mean((1, 2))).sigmoid()[:, None, None]),
    "sknet": intse_with(sknet),
    "spatial": intse_with(
        lambda m, maps, _: spatially_gated(m.spatial_gate, excited(m.gate, maps), "circular")
    ),
    "conve": conve,
    "conv-transe": conv_transe,
    "jointe": jointe,
    "kmae": kmae,
    "convkb": lambda model, *fact: convkb_layers(model, embeddings(model, *fact)),
    "dmacm": dmacm,
    "transe": transe,
    "rotate": rotate,
    "distmult": lambda model, *fact: math.prod(embeddings(model, *fact)).sum(),
    "complex": complex_product,
    "tucker": tucker,
}
