"""The Bayesian score: the posterior probability that a label is likelier inside a pattern."""

import math
from numbers import Real

from forewarn.base.errors import OptionError
from forewarn.base.kernel import inner, kernel

Prior = tuple[int, int]

_LARGEST = 10**12
_MOST_ABOVE_MEAN = 1 - 1 / math.e  # of a log-concave law (Grünbaum), as two Betas' difference is
_HALF_LOG_TAU = math.log(math.tau) / 2


def bayesian_score(
    n11: int,
    n12: int,
    n21: int,
    n22: int,
    *,
    equal: Prior = (1, 1),
    inside: Prior = (1, 1),
    outside: Prior = (1, 1),
) -> float:
    """The posterior of "higher", against "equal" and "lower", all equally likely beforehand.

    Of the instances where the pattern holds, `n11` have the label and `n12` do not; `n21` and `n22`
    count the rest likewise. The priors are whole-number Beta parameters for the label's
    probability: the shared one if it is equal, and the two apart if it is not.

    >>> round(bayesian_score(8, 2, 2, 8), 10)
    0.9650656102
    """
    for name, least, numbers in [
        ("Counts", 0, (n11, n12, n21, n22)),
        ("Beta parameters", 1, (*equal, *inside, *outside)),
    ]:
        if not all(isinstance(n, Real) and least <= n <= _LARGEST and n % 1 == 0 for n in numbers):
            raise OptionError(f"{name} must be whole numbers from {least} to 10^12: {numbers}.")
    counts = float(n11), float(n12), float(n21), float(n22)
    return _score_with_priors(counts, tuple(map(float, (*equal, *inside, *outside))))


@inner
def _stirling_error(x: float) -> float:
    if x < 16:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - _HALF_LOG_TAU
    y = 1 / (x * x)
    return (1 / 12 - (1 / 360 - (1 / 1260 - (1 / 1680 - y / 1188) * y) * y) * y) / x


@inner
def _log_beta(a: float, b: float, p: float, q: float) -> float:
    """log B(a, b) less a log p + b log q, where p + q = 1.

    With p near a / (a + b) the large terms cancel before they are rounded, which a difference of
    log factorials cannot do: at ten million it has lost eight digits.
    """
    n = a + b
    excess = a * q - b * p
    deviance = a * math.log1p(excess / (n * p)) + b * math.log1p(-excess / (n * q))
    errors = _stirling_error(a) + _stirling_error(b) - _stirling_error(n)
    return deviance + _HALF_LOG_TAU + math.log(n / (a * b)) / 2 + errors


@inner
def _log_pooling(c: float, d: float, a: float, b: float, yes: float, no: float) -> float:
    """log of B(yes, no) / (B(a, b) B(c, d))."""
    p, q = (a + c) / (a + b + c + d), (b + d) / (a + b + c + d)
    rest = (yes - a - c) * math.log(p) + (no - b - d) * math.log(q)
    return _log_beta(yes, no, p, q) - _log_beta(a, b, p, q) - _log_beta(c, d, p, q) + rest


@inner
def _log_tails(c: float, d: float, a: float, b: float) -> tuple[float, float]:
    """log P(Beta(c, d) > Beta(a, b)) and log of the reverse, from the smaller tail."""
    swapped = c * b > a * d
    if swapped:
        a, b, c, d = c, d, a, b
    first = _log_pooling(c, d, a, b, a + c, b + d) + math.log((a + b + c + d - 1) / (a * d))
    total = term = step = 1.0
    while term > 1e-17 * total:
        term *= (c - step) * (b - step) / ((d + step) * (a + step))
        total += term
        step += 1
    small = first + math.log(total)
    large = math.log1p(-math.exp(small))
    return (large, small) if swapped else (small, large)


@kernel
def _score_with_priors(counts: tuple, priors: tuple) -> float:
    n11, n12, n21, n22 = counts
    alpha, beta, alpha1, beta1, alpha2, beta2 = priors
    c, d, a, b = n11 + alpha1, n12 + beta1, n21 + alpha2, n22 + beta2
    equal = _log_pooling(c, d, a, b, n11 + n21 + alpha, n12 + n22 + beta)
    equal -= _log_pooling(alpha1, beta1, alpha2, beta2, alpha, beta)
    higher, lower = _log_tails(c, d, a, b)
    prior_higher, prior_lower = _log_tails(alpha1, beta1, alpha2, beta2)
    higher, lower = higher - prior_higher, lower - prior_lower
    top = max(equal, max(higher, lower))
    weight = math.exp(higher - top)
    return weight / (weight + math.exp(equal - top) + math.exp(lower - top))


@inner
def score_from(n11: int, n12: int, n21: int, n22: int, least: float) -> float:
    """The score under uniform priors, or 0 where a cheap bound puts it below `least`."""
    c, d, a, b = n11 + 1.0, n12 + 1.0, n21 + 1.0, n22 + 1.0
    if c * b <= a * d and least > _MOST_ABOVE_MEAN:  # the label is no likelier inside
        return 0.0
    bound = 2 / (2 + math.exp(_log_pooling(c, d, a, b, a + c - 1, b + d - 1)))
    return 0.0 if bound < least else bound * math.exp(_log_tails(c, d, a, b)[0])
