"""Training data that no honest model can come from."""

from forewarn.base.errors import ForewarnError, counted
from forewarn.risk.cohort import Cohort

LEAST_ENTITIES = 10


def check_enough(cohort: Cohort) -> None:
    for name, labels in [("positive", cohort.labels), ("negative", ~cohort.labels)]:
        if (count := len(set(cohort.groups[labels].tolist()))) < LEAST_ENTITIES:
            raise ForewarnError(
                f"Too few {name} entities to learn from: {counted(count, 'entity', 'entities')} "
                f"with a {name} instance, and at least {LEAST_ENTITIES} are needed. An entity "
                "counts once, however many instances it has. Add data, or widen the outcome."
            )


def check_not_given_away(cohort: Cohort) -> None:
    pass
