"""Display names that a reader can take in and tell apart."""

import re
from collections import Counter
from dataclasses import replace

from intse.graph.graph import Graph, Vocabulary

_IRI = re.compile(r"https?://\S+[/#]([^\s/#]+)/?")


def readable(graph: Graph) -> Graph:
    """The same graph, with an IRI named by its last part, and the label added to any name that is shared."""
    return replace(graph, entities=_readable(graph.entities), relations=_readable(graph.relations))


def short_name(vocabulary: Vocabulary, label: str) -> str:
    """Its display name, or else the last part of an IRI. static/names.js does the same in the explorer."""
    return vocabulary.names.get(label) or _last_part(label)


def _readable(vocabulary: Vocabulary) -> Vocabulary:
    names = {label: short_name(vocabulary, label) for label in vocabulary.labels}
    uses = Counter(names.values())
    sharing = {label: (name, _last_part(label)) for label, name in names.items() if uses[name] > 1}
    uses_with_part = Counter(sharing.values())
    for label, (name, part) in sharing.items():
        if name != label:
            tells_apart = part != name and uses_with_part[name, part] == 1
            names[label] = f"{name} ({part if tells_apart else label})"
    return replace(vocabulary, names={label: name for label, name in names.items() if name != label})


def _last_part(label: str) -> str:
    iri = _IRI.fullmatch(label)
    return iri[1] if iri else label
