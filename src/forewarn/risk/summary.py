"""A model in plain words."""

import polars as pl

from forewarn.base.clock import in_ticks
from forewarn.base.errors import counted
from forewarn.risk.labels.outcomes import rule_words
from forewarn.risk.stored import ModelFile, WeightedPattern

MOST_SHOWN = 100


def share(value: float) -> str:
    """
    >>> share(0.256), share(0.0123), share(0.00042)
    ('26%', '1.2%', '0.042%')
    """
    return f"{100 * value:.0f}%" if value >= 0.0995 else f"{100 * value:.2g}%"


def headline(file: ModelFile) -> str:
    outcome = f"label {file.positive}"
    if task := file.task:
        what = f"'{rule_words(task.rule, file.time)}'" if task.rule else "the outcome"
        outcome = f"{what} in the next {file.time.words(in_ticks(task.horizon))}"
    return f"Risk of {outcome}, from {counted(len(file.patterns), 'pattern')}"


def facts(file: ModelFile) -> list[str]:
    clock = file.time
    lines = [
        f"Learned from {counted(sum(file.classes.values()), 'instance')} of "
        f"{counted(file.entities, 'entity', 'entities')}; {share(file.prevalence)} were positive."
    ]
    if not file.patterns:
        return [*lines, "No pattern beat chance, so the model is empty: everyone gets that risk."]
    if file.lookback is not None:
        lines.append(f"Rows older than {clock.words(in_ticks(file.lookback))} are not seen.")
    if alarm := file.alarm:
        silence = f", then silence for {clock.words(in_ticks(alarm.silence))}" * bool(alarm.silence)
        lines.append(
            f"Alarm at a risk of {share(alarm.threshold)}{silence}. On held-out entities: "
            f"{alarm.rate:.2g} alarms per {alarm.per}, "
            f"{share(alarm.sensitivity)} of outcomes caught."
        )
    return lines


def support_and_rate(pattern: WeightedPattern, file: ModelFile) -> tuple[float, float]:
    """The share of training instances where it holds, and the share of those that were positive."""
    holds = sum(pattern.counts.values())
    return holds / sum(file.classes.values()), pattern.counts.get(file.positive, 0) / max(holds, 1)


def model_words(file: ModelFile) -> str:
    lines = [headline(file), *facts(file)]
    if file.patterns:
        lines += [
            "",
            "weight   holds  positive  pattern",
            f"{file.intercept:+6.2f}{'':20}(intercept)",
        ]
    for pattern in file.patterns[:MOST_SHOWN]:
        support, rate = map(share, support_and_rate(pattern, file))
        text = "".join(letter if letter.isprintable() else " " for letter in pattern.text)
        lines.append(f"{pattern.weight:+6.2f}  {support:>6}  {rate:>8}  {text}")
    if len(file.patterns) > MOST_SHOWN:
        lines.append(f"and {len(file.patterns) - MOST_SHOWN:,} more, of less effect.")
    return "\n".join(lines)


def metric_words(metrics: pl.DataFrame) -> dict[str, dict[str, tuple[str, str]]]:
    """By group and metric: the value and its interval, as they should be read."""
    words: dict[str, dict[str, tuple[str, str]]] = {}
    for group, metric, *numbers in metrics.iter_rows():
        value, low, high = (_figure(metric, number) for number in numbers)
        words.setdefault(group, {})[metric] = value or "none", f"{low} to {high}" if low else ""
    return words


def _figure(metric: str, number: float | None) -> str:
    if number is None:
        return ""
    if metric in ("prevalence", "mean risk", "outcomes caught", "alarms that were right"):
        return share(number)
    if metric.startswith("AU"):
        return f"{number:.3f}"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
