"""The parts of a model's file that describe its points chart."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from forewarn.patterns.stored import Stored

Share = Annotated[float, Field(ge=0, le=1)]


class Score(Stored):
    """The points for one case of a row."""

    points: int
    interval: tuple[int, int] | None = None  # 95%. None for the usual band, which is 0 by choice
    share: Share | None = None  # of the training instances
    pattern: str | None = None  # the text of the pattern that carries the points, if there are any


class Band(Score):
    low: float | None  # included
    high: float | None


class Row(Stored):
    """One summary in `bands`, or one pattern, named by `text`, that earns `points` if it holds."""

    text: str
    variables: list[str]
    track: str | None = None  # that defines the summary
    bands: list[Band] | None = None
    not_measured: Score | None = None
    points: int | None = None
    interval: tuple[int, int] | None = None
    share: Share | None = None
    # The share of resamples whose chart has this row, and has any row on its variables.
    chosen: Share | None = None
    variable_chosen: Share | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.bands is None) == (self.points is None) or bool(self.bands) != bool(self.track):
            raise ValueError("a row needs either a track and bands, or points")
        return self

    @model_serializer(mode="wrap")
    def _without_the_other_form(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if value is not None}

    @property
    def scores(self) -> list[Score]:
        """Its bands and then "not measured", or else its one pattern."""
        if self.points is None:
            return [*(self.bands or []), *filter(None, [self.not_measured])]
        return [
            Score(points=self.points, interval=self.interval, share=self.share, pattern=self.text)
        ]


class Constraints(Stored):
    """What the user asked of the chart, which a revision keeps to."""

    rising: list[str] = []
    falling: list[str] = []
    require: list[str] = []
    include: list[Literal["clock", "habits"]] = []
    unmeasured_as_normal: bool = False


class Written(Stored):
    """Of a chart whose points a person wrote."""

    name: str
    totals: tuple[int, int]  # the least and the greatest
    left_out: list[str] = []  # variables of the full chart that the site does not record


class SizeTried(Stored):
    rows: int
    auroc: Share


class Validation(Stored):
    """AUROCs on training entities that were held out in turn."""

    auroc: Share  # of charts of this one's size
    sizes: list[SizeTried]
    trees: Share  # of boosted trees on the same summaries
    would_add: dict[str, float]  # to the trees' AUROC, by each word that `include=` takes


class Revision(Stored):
    command: Literal["revise", "recalibrate"]
    changes: list[str]
    entities: int  # that it was fitted to
