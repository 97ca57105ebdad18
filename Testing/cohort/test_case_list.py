from pathlib import Path

import pytest

from PlacentaSegLib.cohort.case_list import read_case_list
from PlacentaSegLib.cohort.cases import Case
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io.exams import Source


def read(folder, content):
    (folder / "cases.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_case_list(folder / "cases.csv")


@pytest.mark.parametrize(
    "text",
    [
        "case,image,weeks,os_r,os_a,os_s\nÅsa 1,scans/a.nii,28+3,-1.5,2,3\n007,b.nii,30.5,,,\n",
        "\ufeffCase;IMAGE ;Gestational age (weeks);OS R;OS A;OS S;;\r\n;;;;;\r\n"
        "Åsa 1;scans\\a.nii;28+3;-1,5;2;3;;\r\n\r\n007; b.nii;30,5;NA;NA;NA\r\n;;;;;\r\n",
        'Study\n\nos_s\tos_a\tos_r\tGA\timage\tcase\n3\t2\t−1.5\t28w3d\t"scans/a.nii"\tÅsa 1\n\t\t\t30.5\tb.nii\t007',
    ],
)
def test_a_list_as_excel_saves_it_reads_like_a_clean_one(tmp_path, text):
    first = Case("Åsa 1", (Source(tmp_path / "scans" / "a.nii"),), weeks=28 + 3 / 7, os=(-1.5, 2, 3), columns=[{}])
    assert read(tmp_path, text) == ([first, Case("007", (Source(tmp_path / "b.nii"),), weeks=30.5, columns=[{}])], [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,b.nii,soon,,", "Line 3 of cases.csv: Cannot read 'soon'"),
        ("b,b.nii,,3,", "last_slice is ''"),
        ("b,b.nii,,3,4.5", "whole numbers"),
        ("b,b.nii,28,5,3,9", "more cells"),
        ("b,b.nii,28,5", "last_slice"),
        ("b,,28,,", "no image"),
        ("b,b\0.nii,,,", "NUL"),
        ("A,b.nii,,,", "also called"),
    ],
)
def test_a_bad_row_spoils_only_its_own_case(tmp_path, row, cause):
    (good, bad), _ = read(tmp_path, f"case,image,weeks,first_slice,last_slice\na,a.nii,,9,2\n{row}\n")
    assert (good.problem, good.sources[0].slices) == (None, (9, 2))
    assert cause in bad.problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header line"),
        ("case,picture\na,a.nii\n", "column called 'image'"),
        ("image\n", "no cases"),
        ("image,ga,weeks\na,1,2", "two columns"),
        ('image\n"a.nii\nb.nii\n', "not a whole CSV"),
        ("image\nÅ.nii".encode("cp1252"), "CSV UTF-8"),
        (b"PK\x03\x04\xff\x00", "CSV UTF-8"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_misspelt_column_is_pointed_out(tmp_path):
    _, (warning,) = read(tmp_path, "image,scribles\na.nii,s.nii\n")
    assert "'scribles'" in warning.message and "'scribbles'" in warning.message


def test_cases_without_names_are_named_after_their_images(tmp_path):
    cases, _ = read(tmp_path, f"image\na.nii\np1/t2.nii\np2/t2.nii\n{Path('/p3/image.nii')}\n")
    assert [case.name for case in cases] == ["a", "p1_t2", "p2_t2", "p3"]
