import csv
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io.tables import add_case, write_csv


def rows_of(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=delimiter))


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", 'a,"b"\nc', "Åsa 胎盘"]
    write_csv([{"case": name, "z": -1.5} for name in names], tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [row["case"] for row in rows] == ["'=1+1", "'+a", "'-b", "'@c", *names[4:]]
    assert {row["z"] for row in rows} == {"-1.5"}


def test_measuring_a_file_again_updates_its_row_and_a_namesake_gets_its_own(tmp_path):
    for file, millilitres in (("a/x", 1.5), ("b/x", 2.5), ("a/x", 3.5)):
        add_case({"case": "=x", "file": file, "placenta_ml": millilitres}, tmp_path / "a.csv")
    assert [row["placenta_ml"] for row in rows_of(tmp_path / "a.csv")] == ["3.5", "2.5"]


def test_a_table_that_excel_saved_keeps_its_columns_and_its_dialect(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("case;placenta_ml;Notiz\r\na;512,5;größer\r\n;;\r\n", encoding="utf-8-sig")
    add_case({"case": "b", "placenta_ml": 300.25}, path)
    assert [list(row.values())[:3] for row in rows_of(path, ";")] == [["a", "512,5", "größer"], ["b", "300,25", ""]]


def test_rows_added_at_the_same_time_are_all_kept(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda case: add_case({"case": case, "placenta_ml": 1}, tmp_path / "a.csv"), "abcdefghijkl"))
    assert len(rows_of(tmp_path / "a.csv")) == 12


@pytest.mark.parametrize(
    "text",
    [
        "name,age\na,3\n",
        "placenta_ml,table_version\n1,3\n",
        "placenta_ml\n1,2\n",
        'placenta_ml\n"1',
        "Title\nplacenta_ml\n",
    ],
)
def test_a_file_that_adding_a_row_would_spoil_is_left_alone(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError):
        add_case({"case": "a", "placenta_ml": 1}, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == text


AS_ANOTHER_USER = """
import os, sys
import encodings.utf_8_sig, filelock
from PlacentaSegLib.io.tables import add_case
os.setuid(65534)
add_case({"case": "b", "placenta_ml": 2}, sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can act as two users")
@pytest.mark.parametrize("mode", [None, 0o644, 0o600])
def test_another_users_lock_file_does_not_keep_anyone_from_a_shared_table(mode):
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are private
        add_case({"case": "a", "placenta_ml": 1}, table := Path(name, "a.csv"))
        table.parent.chmod(0o777)
        table.chmod(0o666)
        if mode:
            (table.parent / ".a.csv.lock").touch()
            (table.parent / ".a.csv.lock").chmod(mode)
        subprocess.run([sys.executable, "-c", AS_ANOTHER_USER, table], check=True)
        assert [row["case"] for row in rows_of(table)] == ["a", "b"]
