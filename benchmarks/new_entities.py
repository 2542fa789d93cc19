"""Answers for entities that training never saw, with default settings.

python benchmarks/new_entities.py [--own18rr FOLDER] [--held-out DATA] [--hpo FOLDER] [--split valid]

--own18rr holds facts.tsv, new-valid.tsv and new-test.tsv. --held-out is a graph in splits, of whose entities
a fifth are held out. --hpo holds facts, false, names, types, patients and patients-genes, each as .tsv.
Finished runs under --out are reused, so the command can be repeated or resumed.
"""

import argparse
import random
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from printing import print_table

import intse
from intse.graph.answers import both_directions

COLUMNS = (
    *("New entities", "Questions", "Popularity", "Overlap", "Network alone", "With evidence"),
    *("First answer's probability", "First answer is right", "Milliseconds"),
)
HELD_OUT_SHARE, FEW_FACTS = 0.2, 32
TOP = 100  # an answer that `predict` puts lower counts as missed
TIMED, FACTS_WHEN_TIMED = 40, 10


@dataclass
class Question:
    entity: str
    given: list
    hidden: list  # the right answers to one query, as facts

    @property
    def query(self):
        head, relation, _ = self.hidden[0]
        return (self.entity, relation, None) if head == self.entity else (None, relation, self.entity)


def rows_of(path):
    return [tuple(line.split("\t")) for line in path.read_text("utf-8").splitlines()]


def one_fact_hidden(facts_of, count, most_given=None):
    """A sample of oWN18RR's protocol: hide each fact of a new entity in turn, and give its others."""
    pairs = [(entity, fact) for entity, facts in facts_of.items() if len(facts) > 1 for fact in facts]
    questions, rng = [], random.Random(0)
    for entity, hidden in rng.sample(pairs, min(count, len(pairs))):
        others = [fact for fact in facts_of[entity] if fact != hidden]
        questions.append(Question(entity, rng.sample(others, len(others))[:most_given], [hidden]))
    return questions


def own18rr(folder, arguments):
    run = intse.train(folder / "facts.tsv", arguments.out / "oWN18RR", resume=True)
    facts_of = defaultdict(list)
    for entity, *fact in rows_of(folder / f"new-{arguments.split}.tsv"):
        facts_of[entity].append(tuple(fact))
    yield "oWN18RR", run, one_fact_hidden(facts_of, arguments.questions)


def with_entities_held_out(data):
    """The splits without a fifth of the entities, and the facts of those: half for valid, half for test."""
    graph = intse.read(data)
    held = random.Random(0).sample(graph.entities.labels, round(HELD_OUT_SHARE * len(graph.entities)))
    facts_of = {entity: [] for entity in held}
    splits = {"train": [], "valid": [], "test": []}
    for split, kept in splits.items():
        for fact in graph.label(graph.split(split)):
            new_ends = [end for end in fact[::2] if end in facts_of]
            if not new_ends:
                kept.append(fact)
            elif len(new_ends) == 1:
                facts_of[new_ends[0]].append(fact)
    relations = {fact[1] for fact in splits["train"]}
    entities = [(entity, [f for f in facts if f[1] in relations]) for entity, facts in facts_of.items()]
    return splits, {"valid": dict(entities[::2]), "test": dict(entities[1::2])}


def held_out(data, arguments):
    splits, facts_of = with_entities_held_out(data)
    run = intse.train(splits, arguments.out / Path(data).name, resume=True)
    hidden = facts_of[arguments.split], arguments.questions
    yield f"A fifth of {Path(data).name}", run, one_fact_hidden(*hidden)
    yield f"The same, given up to {FEW_FACTS} facts", run, one_fact_hidden(*hidden, FEW_FACTS)


def hpo(folder, arguments):
    tables = {name: folder / f"{name}.tsv" for name in ("false", "names", "types")}
    run = intse.train(
        folder / "facts.tsv",
        arguments.out / "hpo",
        target="gene_disease",
        time_limit=300,
        resume=True,
        **tables,
    )
    signs, genes = defaultdict(list), defaultdict(list)
    for fact in rows_of(folder / "patients.tsv"):
        signs[fact[0]].append(fact)
    for fact in rows_of(folder / "patients-genes.tsv"):
        genes[fact[2]].append(fact)
    yield "HPO patients", run, [Question(patient, signs[patient], genes[patient]) for patient in signs]


def plain_ranks(run, extended, question):
    """By popularity, overlap and the network: of the best right answer, among the trained entities."""
    graph, statistics = extended.graph, extended._statistics
    entity = graph.entities.id_of(question.entity)
    relation = graph.relations.id_of(question.query[1]) + len(graph.relations) * (question.query[0] is None)
    query = np.array([entity]), np.array([relation])
    directed = both_directions(graph.ids(question.hidden), len(graph.relations))
    right = directed[(directed[:, 0] == entity) & (directed[:, 1] == relation), 2]
    trained = statistics.constraints.trained_entities & ~statistics.constraints.new_entities
    if not len(right := right[trained[right]]):
        return [np.inf] * 3
    rivals = trained.copy()
    rivals[right] = rivals[statistics.known.answers_to(*query)[1]] = False

    known, popularity = run._statistics.known, np.zeros(len(trained))
    answering = known.relations == known.inverse(relation)
    popularity[known.entities[answering]] = known.counts[answering]
    with torch.no_grad():
        network = extended.model(*map(torch.from_numpy, query))[0].numpy()
    overlap = statistics.overlap.cosines(*query).toarray()[0]
    return [
        1 + (1 + np.sign(merits[rivals] - merits[right].max())).sum() / 2
        for merits in (popularity, overlap, network)
    ]


def outcome(run, question):
    """Four reciprocal ranks, the first answer's probability, and whether it is right."""
    extended = run.with_facts(question.given)
    answers = extended.predict(*question.query, top=TOP)
    is_right = [(answer.head, answer.relation, answer.tail) in question.hidden for answer in answers]
    rank = is_right.index(True) + 1 if any(is_right) else np.inf
    ranks = np.array([*plain_ranks(run, extended, question), rank])
    return *(1 / ranks), answers[0].probability if answers else 0, rank == 1


def milliseconds(run):
    """The median processor time to add an entity with ten facts, and to ask it one question."""
    graph, rng, times = run.graph, np.random.default_rng(0), []
    connected = np.flatnonzero(np.bincount(graph.train[:, ::2].ravel()) > FACTS_WHEN_TIMED)
    for entity in rng.choice(connected, TIMED):
        own = graph.label(rng.permutation(graph.train[(graph.train[:, ::2] == entity).any(1)]))
        label = graph.entities.labels[entity]
        copied = [tuple("a new entity" if part == label else part for part in fact) for fact in own]
        question = Question("a new entity", copied[:FACTS_WHEN_TIMED], copied[-1:])
        start = time.process_time()
        run.with_facts(question.given).predict(*question.query)
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def row(name, run, questions):
    means = np.mean([outcome(run, question) for question in questions], axis=0)
    return name, f"{len(questions):,}", *(f"{mean:.3f}" for mean in means), f"{milliseconds(run):.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--own18rr", type=Path)
    parser.add_argument("--held-out")
    parser.add_argument("--hpo", type=Path)
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("runs/new-entities"))
    arguments = parser.parse_args()
    jobs = (own18rr, arguments.own18rr), (held_out, arguments.held_out), (hpo, arguments.hpo)
    print_table(COLUMNS, (row(*asked) for job, source in jobs if source for asked in job(source, arguments)))
