from intse.io.reading import read_labels_of_type


def test_a_type_matches_however_it_is_typed(tmp_path):
    (path := tmp_path / "types.csv").write_text("Austria,Country \nItaly,country\nEuro,currency\n")
    assert read_labels_of_type(path, "COUNTRY") == ["Austria", "Italy"]
