"""The TOML file that maps several raw tables onto events, labels, outcomes and stays."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_serializer,
    model_validator,
)

from forewarn.base.files import note_input
from forewarn.events.formats.text import read_text
from forewarn.events.raw import data_error

KINDS = ("events", "labels", "points", "outcomes", "censored", "stays")
Item = TypeVar("Item")
OneOrMore = Annotated[
    list[Item], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Constant(_Strict):
    constant: str


# Columns or templates such as "{fluid} {label}". The first that is filled is used.
Cells = OneOrMore[str | Constant]


class RecipeTable(_Strict):
    file: str | None = None
    query: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.query is None):
            raise ValueError("give either a file or a query")
        return self

    @field_serializer("query")
    def _unsaid(self, query: str | None) -> str | None:
        """A query may name patients or hold a password, so a model stores it blank."""
        return query and ""


class Lookup(RecipeTable):
    on: str
    key: str | None = None  # its name in the looked-up file, if that differs


class FileOptions(_Strict):
    """The reading options that may differ from one file to the next."""

    time_format: str | None = None
    missing: OneOrMore[str] | None = None
    text_variables: OneOrMore[str] | None = None
    decimal: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None


class Section(FileOptions, RecipeTable):
    lookup: OneOrMore[Lookup] = []
    keep: dict[str, OneOrMore[str]] = {}
    drop: dict[str, OneOrMore[str]] = {}
    entity: Cells | None = None
    entity_from_file: bool = False
    time: Cells | None = None
    variable: Cells | None = None
    value: Cells | None = None
    unit: Cells | None = None
    end: Cells | None = None
    available: Cells | None = None
    start: Cells | None = None
    label: Cells | None = None
    aliases: dict[str, str] = {}
    attributes: OneOrMore[str] = []
    columns: OneOrMore[str] = []  # of a wide table
    fixed: OneOrMore[str] = []


class Derived(_Strict):
    expression: str
    within: str | dict[str, str] = {}  # how old a part may be: one limit for all, or by part

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"expression": given} if isinstance(given, str) else given


class Recipe(FileOptions):
    database: SecretStr | None = Field(None, exclude=True)
    time_unit: str | None = None
    timezone: str | None = None
    events: OneOrMore[Section] = []
    labels: Section | None = None
    points: Section | None = None
    outcomes: Section | None = None
    censored: Section | None = None
    stays: Section | None = None
    # A model stores these apart, since they apply to any source.
    aliases: dict[str, str] = Field({}, exclude=True)
    derive: dict[str, Derived] = Field({}, exclude=True)

    def sections(self, kind: str) -> list[Section]:
        return self.events if kind == "events" else [*filter(None, [getattr(self, kind)])]

    def tables(self, *kinds: str) -> list[RecipeTable]:
        """The sections and their lookups, by default of every kind."""
        sections = [section for kind in kinds or KINDS for section in self.sections(kind)]
        return [table for section in sections for table in (section, *section.lookup)]


def load_recipe(given: str | Path | dict[str, Any]) -> Recipe:
    """A recipe from its file, or as a model has stored it."""
    name = "The model's recipe" if isinstance(given, dict) else str(given)
    try:
        if isinstance(given, dict):  # a model file may not send forewarn to a database
            given = {**given, "database": None}
        else:
            note_input(given)
            given = tomllib.loads(read_text(Path(given), None).decode())
        return Recipe.model_validate(given)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise data_error(name, f"is not valid TOML: {error}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        path = [step + 1 if isinstance(step, int) else step for step in fault["loc"][:3]]
        problem = "no such key" if fault["type"] == "extra_forbidden" else fault["msg"].lower()
        problem = problem.removeprefix("value error, ")
        raise data_error(
            name, f": {' '.join(map(str, path))}: {problem}. docs/recipes.md lists the keys."
        ) from None
