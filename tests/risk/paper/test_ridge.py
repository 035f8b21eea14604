import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from forewarn.risk.logistic import adjust
from forewarn.risk.paper.ridge import ridge_path


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_both_ridge_fits_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    holds = rng.random((70, 150)) < 0.3
    labels = holds[0] ^ (rng.random(150) < 0.2)
    theirs = LogisticRegression(C=1 / 3, tol=1e-9).fit(holds.T, labels)
    for weights, intercept in [
        next(ridge_path(holds, labels, [3.0])),
        adjust(holds, labels, np.zeros(150), 3.0),
    ]:
        np.testing.assert_allclose(
            [*weights, intercept], [*theirs.coef_[0], *theirs.intercept_], atol=5e-3
        )
