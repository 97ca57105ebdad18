import numpy as np

from PlacentaSegLib.slicseg.exercises import Case
from PlacentaSegLib.slicseg.fitting import fit_judges, fitted
from PlacentaSegLib.slicseg.judge import NAMES, WEIGHTS
from Testing.pregnancies import small_scan


def test_a_fitted_judge_gives_the_rule_behind_its_rows_whatever_the_cues_scales():
    first, second = np.random.default_rng(0).normal([[[50]], [[0]]], [[[10]], [[0.1]]], (2, 100, 100))
    truth = first - 50 > 100 * second
    judge = fitted(np.column_stack([first.ravel(), second.ravel(), truth.ravel()]))
    odds = judge((), np.ones(truth.shape, bool), {"first": first, "second": second})
    assert ((odds > 0) == truth).mean() > 0.97


def test_fitting_writes_judges_of_the_shipped_shape(tmp_path):
    scan = small_scan()
    fit_judges([Case.of(scan, scan.labels.array == 1)], [(NAMES, 1)], tmp_path / "judges.npz")
    with np.load(tmp_path / "judges.npz") as new, np.load(WEIGHTS) as shipped:
        assert {key: new[key].shape for key in new} == {key: shipped[key].shape for key in shipped}
