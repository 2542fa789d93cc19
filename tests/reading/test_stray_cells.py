import openpyxl
import pytest

import intse


def test_a_sheet_with_a_stray_cell_far_out_is_refused_at_once(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["otter", "eats", "crab"])
    book.active["ZZ80000"] = "oops"
    book.save(tmp_path / "facts.xlsx")
    with pytest.raises(intse.IntseError, match="ZZ80000"):
        intse.read(tmp_path / "facts.xlsx")
