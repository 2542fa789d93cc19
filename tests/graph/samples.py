"""Small graphs, and ways to look at them, that the tests of this folder share."""

from intse.graph.graph import SPLITS
from intse.io.reading import read

ZOO = [("crab", "eats", "kelp"), ("otter", "eats", "crab")]
ZOO_TSV = "otter\teats\tcrab\ncrab\teats\tkelp\n"
AWKWARD_PIECES = [*"\t\n\r\"',;| \\#é水\ufeff\u2028", '""', "\r\n", "007", "NA", "head", "relation", "tail"]


def facts_in(source, **options):
    graph = read(source, **options)
    return graph.label(graph.facts)


def parts_of(graph):
    return [graph.label(graph.split(name)) for name in SPLITS]


def as_tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def random_facts(random, count, entities, relations):
    return [
        (random.choice(entities), random.choice(relations), random.choice(entities)) for _ in range(count)
    ]


def numbered_facts(random, count, entity_count, relation_count):
    entities = [f"e{number}" for number in range(entity_count)]
    return random_facts(random, count, entities, [f"r{number}" for number in range(relation_count)])


def awkward_labels(random, count, pieces=AWKWARD_PIECES):
    labels = ("".join(random.choices(pieces, k=random.randint(1, 3))) for _ in range(count))
    return [label if label.strip() else f"x{label}" for label in labels]
