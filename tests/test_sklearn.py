import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from forewarn import ForewarnError
from forewarn.sklearn import PatternClassifier, PatternTransformer


def test_a_grid_search_over_grouped_folds(ward):
    X, y = ward.labels.to_pandas()[["entity", "time"]], np.where(ward.labels["label"], "yes", "no")
    classifier = PatternClassifier(ward.events, ranges=ward.ranges)
    search = GridSearchCV(classifier, {"max_patterns": [1, 3]}, cv=GroupKFold(2), scoring="roc_auc")
    search.fit(X, y, groups=X["entity"])
    assert search.best_score_ > 0.85
    assert (search.predict(X) == y).mean() > 0.9


def test_a_pipeline_on_an_array_of_points(ward):
    X, y = (
        np.array(ward.labels.select("entity", "time").rows(), object),
        ward.labels["label"].to_numpy(),
    )
    pipeline = make_pipeline(
        PatternTransformer(ward.events, ranges=ward.ranges), LogisticRegression()
    )
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").mean() > 0.8
    assert pipeline.fit(X, y)[0].get_feature_names_out()[0].startswith(ward.planted)


def test_a_clone_shares_the_events_and_a_pickle_leaves_them_out(ward):
    points = ward.labels.drop("label")
    fitted = PatternClassifier(ward.events, max_patterns=2).fit(points, ward.labels["label"])
    assert clone(fitted).events is ward.events and not hasattr(clone(fitted), "model_")
    risks, kept = fitted.predict_proba(points), pickle.dumps(fitted)
    assert b"p0001" not in kept and fitted.events is ward.events
    with pytest.raises(ForewarnError, match="set_params"):
        pickle.loads(kept).predict(points)
    assert (pickle.loads(kept).set_params(events=ward.events).predict_proba(points) == risks).all()


def test_the_charts_options_and_stays_reach_the_model_but_no_table_reaches_a_pickle(ward):
    options = {"max_rows": 3, "falling": ["platelets"], "require": "age", "include": ["clock"]}
    points, stays = ward.labels.drop("label"), ward.stays.to_dicts()
    fitted = PatternClassifier(
        ward.events.lazy(), stays=stays, unmeasured_as_normal=True, **options
    )
    assert options.items() <= clone(fitted).get_params().items()
    file = fitted.fit(points, ward.labels["label"]).model_.file
    assert file.stays and len(file.rows) <= 3 and ["age"] in [row.variables for row in file.rows]
    assert (file.constraints.falling, file.constraints.include) == (["platelets"], ["clock"])
    assert file.constraints.unmeasured_as_normal
    kept = pickle.dumps(fitted)
    assert b"p0001" not in kept and len(kept) < 50_000
    restored = pickle.loads(kept).set_params(events=ward.events)
    with pytest.raises(ForewarnError, match=r"set_params\(stays="):
        restored.predict(points)
    risks = restored.set_params(stays=ward.stays).predict_proba(points)
    assert (risks == fitted.predict_proba(points)).all()
    assert b"p0001" not in pickle.dumps(restored)
