import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure.references import compare_with_references, parse_weeks


@pytest.mark.parametrize(
    "text", ["28+3", " 28 + 3 ", "28w3d", "28W+3", "28 weeks 3 days", "28+3/7", "28.43", "28,43 wk"]
)
def test_a_gestational_age_reads_the_same_however_it_is_typed(text):
    assert parse_weeks(text) == pytest.approx(28 + 3 / 7, abs=0.01)


@pytest.mark.parametrize("text", ["28+7", "199", "3", "28-3", "nan", "", "28.03.2024"])
def test_an_age_that_is_ambiguous_or_impossible_is_refused(text):
    with pytest.raises(InputError, match="gestational age"):
        parse_weeks(text)


@pytest.mark.parametrize(
    ("weeks", "ids"), [(19.9, []), (25, ["svrtk"]), (27.5, ["peterson", "svrtk"]), (32, ["svrtk"]), (40.1, [])]
)
def test_each_reference_is_used_only_inside_its_own_range(weeks, ids):
    found, left_out = compare_with_references(500, weeks)
    assert [reference.id for reference in found] == ids
    assert set(left_out) == {"peterson", "svrtk"} - set(ids)


def test_a_volume_is_placed_among_the_published_centiles():
    positions = [compare_with_references(volume, 37)[0][0].position for volume in (630, 831, 1088)]
    assert positions == ["below", "within", "above"]
    (svrtk,) = compare_with_references(644.09 + 134.06, 30)[0]
    assert svrtk.z_score == pytest.approx(1, abs=1e-3)
    assert "not checked" in svrtk.standing


@pytest.mark.parametrize(
    "text", ["28 3/7", "28 3/7 weeks", "28-3/7", "28+3/7", "28+3/40", "28 weeks and 3 days", "28w, 3d", "28 3d"]
)
def test_weeks_and_days_are_read_as_clinicians_write_them(text):
    assert parse_weeks(text) == pytest.approx(28 + 3 / 7)


@pytest.mark.parametrize("text", ["28 3", "28-3", "283/7", "28 7/7", "28 3/8"])
def test_an_age_that_could_mean_something_else_is_refused(text):
    with pytest.raises(InputError):
        parse_weeks(text)
