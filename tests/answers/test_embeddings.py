import numpy as np
import pytest
import torch

import intse
from intse.answers import embeddings
from intse.models.weights import new_model
from intse.settings import Architecture

GRAPH = intse.read([("a", "eats", "b"), ("c", "eats", "d"), ("b", "fears", "a")], names={"c": "crab"})


def untrained(**settings):
    torch.manual_seed(0)
    return new_model(GRAPH, Architecture(**{"dimension": 8, "filters": 8, "kernel": 3, **settings})).eval()


def placed(vectors):
    model = untrained(model="distmult", dimension=len(vectors[0]))
    model.entities.weight.data = torch.tensor(vectors)
    return model


def test_neighbours_go_by_angle_and_leave_out_the_entity_itself():
    model = placed([[1.0, 0], [-2, 0], [30, 40], [0, 0]])
    assert [
        neighbour.to_dict() for neighbour in embeddings.similar(model, GRAPH, np.ones(4, bool), "a", 10)
    ] == [
        {"entity": "c", "similarity": pytest.approx(0.6), "name": "crab"},
        {"entity": "d", "similarity": 0},
        {"entity": "b", "similarity": -1},
    ]


def test_the_map_keeps_the_distances_of_points_that_lie_in_a_plane():
    vectors = [[0, 1.0, 0], [0, 0, 1], [0, -1, 0], [0, 0.6, 0.8]]
    points, vectors = (
        torch.tensor(embeddings.entity_map(placed(vectors), np.arange(4))),
        torch.tensor(vectors),
    )
    torch.testing.assert_close(torch.pdist(points), torch.pdist(vectors))


def test_gates_are_averaged_over_each_relations_own_queries():
    model, seen = untrained(reduction=1), []
    gates = embeddings.mean_gates(model, GRAPH, np.array([1, 0]))
    model.gate.register_forward_hook(lambda _module, _inputs, output: seen.append(output.detach()))
    model(torch.tensor([1, 0, 2]), torch.tensor([1, 0, 0]))
    np.testing.assert_allclose(gates, [seen[0][0], seen[0][1:].mean(0)], atol=1e-6)
    assert np.abs(gates[0] - gates[1]).max() > 1e-4


@pytest.mark.parametrize("settings", [{"model": "distmult"}, {"attention": "none"}])
def test_a_model_without_attention_has_no_gates(settings):
    assert embeddings.mean_gates(untrained(**settings), GRAPH, np.array([0, 1])) is None
