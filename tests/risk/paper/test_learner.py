import pytest
from sklearn.metrics import roc_auc_score

import forewarn


def test_the_paper_preset_finds_it_among_many(ward, new_ward, paper_model):
    assert paper_model.patterns[0].text.startswith(ward.planted)
    risks = paper_model.predict(new_ward.events, new_ward.labels)["risk"]
    assert roc_auc_score(new_ward.labels["label"], risks) > 0.85
    assert risks.mean() == pytest.approx(new_ward.labels["label"].mean(), rel=0.25)


def test_compare_scores_each_feature_set_with_ever_fewer_patterns(ward):
    table = forewarn.compare(ward.events, ward.labels, folds=2, ranges=ward.ranges, max_gap="4d")
    auroc, count = (
        dict(zip(table["features"], table[name], strict=True)) for name in ("AUROC", "count")
    )
    assert len(auroc) == 5
    assert min(auroc["default"], auroc["minimal predictive recent patterns"]) > 0.85
    assert (
        count["temporal patterns, no recency"]
        > count["all frequent recent patterns"]
        > count["minimal predictive recent patterns"]
        > count["default"]
    )
