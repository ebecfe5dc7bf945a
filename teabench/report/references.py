"""BibTeX entries for what a leaderboard cites. They hold only what a plugin or a spec states."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from teabench.display import latex
from teabench.files import digest
from teabench.suites.suite import Paper

_DOI = re.compile(r"\b10\.\d{4,9}/[A-Za-z0-9._;()/:-]*[A-Za-z0-9]")
_YEAR = re.compile(r"(?<=[ (])(?:19|20)\d\d(?=[,;).]|$)")


@dataclass(frozen=True)
class Reference:
    key: str
    fields: Mapping[str, str]

    @property
    def entry(self) -> str:
        lines = [f"  {name} = {{{_value(name, text)}}}," for name, text in self.fields.items()]
        return "\n".join([f"@{'article' if 'journal' in self.fields else 'misc'}{{{self.key},", *lines, "}"])


def _value(name: str, text: str) -> str:
    if name == "doi" and _DOI.fullmatch(text):
        return text
    # BibTeX counts even escaped braces.
    escaped = latex.escape(text).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
    return f"{{{escaped}}}" if name == "title" else escaped


def reference(citation: str, papers: Iterable[Paper] = ()) -> Reference:
    """The fields that a paper with this citation gives, or else the citation's text with its DOI.

    The key follows from the citation alone, so several leaderboards agree on it.
    """
    letters = unicodedata.normalize("NFKD", citation).encode("ascii", "ignore").decode().lower()
    name = next(iter(re.findall(r"[a-z]+", letters)), "source")
    year = next(reversed(_YEAR.findall(citation)), "")
    key = f"{name}{year}-{digest(citation)[:4]}"
    for paper in papers:
        if paper.citation == citation and paper.bibtex:
            return Reference(key, paper.bibtex)
    doi = {"doi": found[0]} if (found := _DOI.search(citation)) else {}
    return Reference(key, {"key": name, "howpublished": citation} | doi)


def bibliography(references: Iterable[Reference]) -> str:
    """A BibTeX file with each reference once."""
    return "\n\n".join({one.key: one.entry for one in references}.values()) + "\n"
