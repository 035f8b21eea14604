"""The tail of the F distribution, for kernels: cached machine code cannot call SciPy's."""

from math import exp, inf, lgamma, log, log1p

from forewarn.base.kernel import lean_kernel

_PRECISION, _MOST_TERMS = 1e-13, 10_000


@lean_kernel
def f_tail(between: float, within: float, ratio: float) -> float:
    """The chance of an F `ratio` this large, with these degrees of freedom.

    >>> round(f_tail(1.0, 10.0, 4.965), 4)
    0.05
    """
    odds = between * ratio / within
    if not 0 < odds < inf:
        return 0.0 if odds > 0 else 1.0
    # It is the incomplete beta function, whose continued fraction converges on one side only.
    a, b, x = within / 2, between / 2, 1 / (1 + odds)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + b * log(odds) - (a + b) * log1p(odds))
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, x = b, a, odds * x
    # Each convergent's numerator and denominator follow from the two before it.
    last = last_below = fraction = 1 / (1 - (a + b) * x / (a + 1))
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        above, below = fraction + even * last, 1 + even * last_below
        scale, previous = 1 / (below + odd), fraction
        last, last_below, fraction = above * scale, below * scale, (above + odd * fraction) * scale
        if abs(fraction - previous) < _PRECISION * abs(fraction):
            break
    tail = front * fraction / a
    return 1 - tail if mirrored else tail
