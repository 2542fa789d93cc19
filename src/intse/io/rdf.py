"""RDF files and SPARQL results, through Oxigraph."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from intse.cells import IRI_PREFIX
from intse.errors import IntseError, import_extra
from intse.io import limits
from intse.io.files import File, reporting
from intse.io.grid import Grid

_BASE = "intse-relative:"  # the parser needs one for relative IRIs, and labels then lose it
_SKOS, _RDFS = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2000/01/rdf-schema#"
_GENERAL = (
    "http://purl.org/dc/terms/",
    "http://purl.org/dc/elements/1.1/",
    "http://schema.org/",
    "https://schema.org/",
)
# Where an entity has several of these, the earliest wins.
NAME_PREDICATES = (
    _SKOS + "prefLabel",
    _RDFS + "label",
    *(vocabulary + word for word in ("name", "title") for vocabulary in _GENERAL),
    "http://xmlns.com/foaf/0.1/name",
)
TEXT_PREDICATES = (
    _SKOS + "definition",
    "http://purl.obolibrary.org/obo/IAO_0000115",  # "definition" in OBO ontologies
    *(vocabulary + word for word in ("description", "abstract") for vocabulary in _GENERAL),
    _RDFS + "comment",
)
_NO_STRING = r"""[^"'<#\\]++|<[^<>\s]*+>|<|#[^\r\n]*+|\\."""  # an IRI or a comment may hold a quote
_STRING = r"""(?P<quote>"{3}|'{3}|"|')(?:[^"'\\]++|\\.|(?!(?P=quote)).)*+(?P=quote)"""
_UP_TO_A_STRING = re.compile(f"((?:{_NO_STRING})*+)({_STRING})?", re.DOTALL)
Literal = tuple[str, str, str, str]  # subject, predicate, text, language


def grid_of_rdf(file: File, text: str) -> Grid:
    rdf = import_extra("pyoxigraph", "rdf")
    syntax = rdf.RdfFormat.from_extension(file.suffix[1:]) or rdf.RdfFormat.RDF_XML
    if syntax == rdf.RdfFormat.RDF_XML:
        _check_xml_entities(file, text)
    elif len(text) > limits.MAX_LITERAL_BYTES // 4:  # a character has up to four bytes
        text = _UP_TO_A_STRING.sub(_without_huge_string, text)
    with reporting(file.origin, SyntaxError):
        quads = rdf.parse(text, syntax, base_iri=_BASE, lenient=True)
    triples = ((quad.subject, quad.predicate, quad.object) for quad in quads)
    return _grid_of_terms(file, text, ["subject", "predicate", "object"], triples, "triple")


def _without_huge_string(match: re.Match[str]) -> str:
    """An empty literal stands in for one that the parser cannot hold. Later lines keep their numbers."""
    before, string = match[1], match[2] or ""
    if len(string.encode()) <= limits.MAX_LITERAL_BYTES:
        return match[0]
    return before + "\n" * string.count("\n") + '""'


def _check_xml_entities(file: File, text: str) -> None:
    """Ontologies abbreviate IRIs with them, and the parser sets no limit on how far they nest."""
    lengths: dict[str, int] = {}

    def expanded_length(part: str) -> int:
        return len(part) + sum(lengths.get(name[1], 0) for name in re.finditer(r"&([^&;\s]+);", part))

    for name, value, _ in re.findall(r"""<!ENTITY\s*%?\s*(\S+)\s+((["']).*?\3)""", text, re.DOTALL):
        lengths[name] = expanded_length(value)
        if lengths[name] > limits.MAX_LABEL_LENGTH:
            raise IntseError(
                f"{file.origin}: the XML entity {name!r:.80} is longer than the limit of "
                f"{limits.MAX_LABEL_LENGTH:,} characters."
            )
    limits.check_unpacked_size(file.origin, expanded_length(text) - len(text))


def grid_of_sparql(file: File, text: str) -> Grid:
    rdf = import_extra("pyoxigraph", "rdf")
    syntax = rdf.QueryResultsFormat.from_extension(file.suffix[1:]) or rdf.QueryResultsFormat.TSV
    with reporting(file.origin, SyntaxError, MemoryError):
        solutions = rdf.parse_query_results(re.sub(r"[\r\n]+", "\n", text), syntax)
    names = [variable.value for variable in getattr(solutions, "variables", ())]
    return _grid_of_terms(file, text, names, solutions if names else (), "row")


def _grid_of_terms(file: File, text: str, names: list[str], rows: Iterable[Any], unit: str) -> Grid:
    rdf = import_extra("pyoxigraph", "rdf")
    written = {name.rstrip(".") for name in re.findall(r"_:([\w.-]+)", text)}
    anonymous: dict[str, int] = {}
    stem = Path(file.name).stem

    def cell(term: Any) -> tuple[str, str | None]:
        """The label or text, and the language if it is a literal."""
        if isinstance(term, rdf.NamedNode):
            iri = term.value
            if iri.startswith(IRI_PREFIX):
                return unquote(iri.removeprefix(IRI_PREFIX)), None
            return iri.removeprefix(_BASE) or file.name, None
        if isinstance(term, rdf.BlankNode):
            if term.value in written:
                return f"_:{term.value}", None
            # The parser names Turtle's [] at random, which would give another graph on every reading.
            return f"_:{stem}#{anonymous.setdefault(term.value, len(anonymous) + 1)}", None
        if isinstance(term, rdf.Literal):
            return term.value, term.language or ""
        return "", None if term is None else ""  # unbound, or a quoted triple

    columns: list[list[str]] = [[] for _ in names]
    languages: list[list[str | None]] = [[] for _ in names]
    added = -len(text)  # a prefix is written once, but is part of every label
    try:
        with reporting(file.origin, SyntaxError):
            for row in rows:
                for position, term in enumerate(row):
                    label, language = cell(term)
                    columns[position].append(label)
                    languages[position].append(language)
                    added += len(label)
                limits.check_unpacked_size(file.origin, added)
    except MemoryError as error:
        if "buffer" not in str(error):
            raise
        raise IntseError(
            f"{file.origin}, {unit} {len(columns[0]) + 1}: a literal or IRI is longer than the limit of "
            "16 MiB. Shorten it or remove it."
        ) from error
    return Grid(file.origin, columns, names, unit=unit, languages=dict(enumerate(languages)))


def best_literals(literals: Iterable[Literal], predicates: Sequence[str]) -> dict[str, str]:
    """One text for each subject: in English or no language if there is one, then by the predicates' order."""
    ranked = sorted(
        (language.partition("-")[0].lower() not in ("", "en"), predicates.index(predicate), text, subject)
        for subject, predicate, text, language in literals
        if predicate in predicates and text.strip()
    )
    return {subject: text for *_, text, subject in reversed(ranked)}
