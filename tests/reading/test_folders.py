import json

import pyarrow as pa
import pyarrow.parquet
import pytest

import intse


def test_a_partition_s_value_names_no_split(tmp_path):
    relations = ["borders", "has_test", "train_station"]
    table = pa.table({"head": ["a", "b", "c"], "relation": relations, "tail": ["b", "c", "a"]})
    pyarrow.parquet.write_to_dataset(table, tmp_path, partition_cols=["relation"])
    graph = intse.read(tmp_path)
    assert [relation for _, relation, _ in graph.label(graph.train)] == relations


def test_a_part_of_no_split_among_others_is_refused(tmp_path):
    table = pa.table({"head": ["a"], "relation": ["r"], "tail": ["b"]})
    for name in ("train-0", "more-0"):
        pyarrow.parquet.write_table(table, tmp_path / f"{name}.parquet")
    with pytest.raises(intse.IntseError, match="more-0"):
        intse.read(tmp_path)


@pytest.mark.parametrize("suffix", [".srj", ".json"])
def test_a_split_may_be_in_any_format_that_reads_alone(suffix, saved):
    row = {name: {"type": "uri", "value": f"urn:x:{name}"} for name in "spo"}
    saved(json.dumps({"head": {"vars": list("spo")}, "results": {"bindings": [row]}}), "test" + suffix)
    graph = intse.read(saved("a\tr\tb\n", "train.tsv").parent)
    assert graph.label(graph.test) == [("urn:x:s", "urn:x:p", "urn:x:o")]
