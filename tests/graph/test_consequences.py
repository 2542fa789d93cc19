import intse
from intse.graph.consequences import measured_graph


def test_a_hidden_fact_takes_with_it_the_facts_that_only_it_gives():
    """Each gene has two diseases, which have one sign each and one in common."""
    facts = [(f"d{d}", "shows", sign) for d in range(200) for sign in (f"own{d}", f"common{d // 2}")]
    facts += [(f"g{d // 2}", "marks", sign) for d in range(200) for sign in (f"own{d}", f"common{d // 2}")]
    causes = [(f"g{d // 2}", "causes", f"d{d}") for d in range(200)]
    graph = intse.read({"train": facts + causes[::2] + causes[61::2], "valid": causes[1:60:2]})
    dropped = set(graph.label(graph.train)) - set(
        graph.label(measured_graph(graph, "causes", refits=True).train)
    )
    assert dropped < {(f"g{d // 2}", "marks", f"own{d}") for d in range(1, 60, 2)}
    assert 15 <= len(dropped) <= 25
    assert measured_graph(graph, "marks", refits=True) is graph
    assert measured_graph(graph, "causes", refits=False) is graph
