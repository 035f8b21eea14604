"""Coded results as the columns `variable`, `value`, `unit` and `text`, alike for FHIR and HL7."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from forewarn.events.options import ReadOptions, for_format_1
from forewarn.events.standards.codes import Codebook, Concept

CODEBOOKS = ("codes", "answers")  # what `named_columns` adds to the facts that a model remembers


class Coded(NamedTuple):
    concept: Concept
    value: Any = None
    unit: str | None = None
    text: str | None = None  # never to be read as a number
    answer: Concept | None = None  # likewise
    ending: str = ""  # of the variable's name


def named_columns(
    rows: Sequence[Coded], options: ReadOptions, learned: dict[str, Any],
    endings: Iterable[str] = (),
) -> dict[str, list[Any]]:  # fmt: skip
    """`learned` gains what a model must remember to give later data the same names."""
    names = Codebook("codes", options, learned).variables({row.concept for row in rows}, endings)
    variables = [(name := names[row.concept]) and name + row.ending for row in rows]
    coded = {name for concept, name in names.items() if concept.codings}
    if len({name.casefold() for name in coded}) < len(coded):
        learned["coded"] = True
    # A site's answer 1 may be "yes" to one question and "mild" to another.
    answers = [
        row.answer and _to_question(row.answer, name)
        for row, name in zip(rows, variables, strict=True)
    ]
    words = Codebook("answers", options, learned).answers(set(filter(None, answers)))
    texts = [words[one] if one else row.text for row, one in zip(rows, answers, strict=True)]
    values = [row.value for row in rows]
    if for_format_1(options):  # such a model has learned some answers as numbers
        values = [text or value for text, value in zip(texts, values, strict=True)]
        texts = [None] * len(rows)
    units = [row.unit for row in rows]
    return {"variable": variables, "value": values, "unit": units, "text": texts}


def _to_question(answer: Concept, question: str) -> Concept:
    scope = question.replace("|", " ")
    codings = (coding._replace(system=f"{scope} {coding.system}") for coding in answer.codings)
    return answer._replace(codings=tuple(codings))
