import numpy as np
import pytest

from PlacentaSegLib.slicseg.autocontext.classifier import NAMES, WEIGHTS
from PlacentaSegLib.slicseg.fitting.cases import Case
from PlacentaSegLib.slicseg.fitting.dagger import fit_classifiers, fitted
from Testing.pregnancies import small_scan


def test_a_fitted_classifier_gives_the_rule_behind_its_rows_whatever_the_features_scales_and_order():
    first, second = np.random.default_rng(0).normal([[[50]], [[0]]], [[[10]], [[0.1]]], (2, 100, 100))
    truth, zone = first - 50 > 100 * second, np.ones(first.shape, bool)
    classifier = fitted(np.column_stack([first.ravel(), second.ravel(), truth.ravel()]), ("first", "second"))
    odds = classifier((), zone, {"first": first, "second": second})
    assert ((odds > 0) == truth).mean() > 0.97
    np.testing.assert_array_equal(classifier((), zone, {"second": second, "first": first}), odds)
    with pytest.raises(ValueError, match="third"):
        classifier((), zone, {"first": first, "third": second})


def test_fitting_writes_classifiers_of_the_shipped_shape_and_features(tmp_path):
    scan = small_scan()
    fit_classifiers([Case.of(scan, scan.labels.array == 1)], [(NAMES, 1)], tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as new, np.load(WEIGHTS) as shipped:
        assert {key: new[key].shape for key in new} == {key: shipped[key].shape for key in shipped}
        assert all(set(new[f"{name}.features"]) == set(shipped[f"{name}.features"]) for name in NAMES)
