import json

import pytest
import typer

from intse import IntseError
from intse.cli import app
from intse.cli.options import chosen_settings


@pytest.mark.parametrize(
    "line", ["predict run --tail a --tail b", "train facts --out=a --out b", "inspect facts --json --json"]
)
def test_a_repeated_option_is_refused(line):
    with pytest.raises(typer.TyperException, match="is given 2 times"):
        app(line.split(), standalone_mode=False)


def test_list_options_and_arguments_still_repeat(saved, capsys):
    files = saved("a\tr\tb\nc\tr\td\n", "one.tsv"), saved("e\tr\tf\ng\tr\th\n", "two.tsv")
    app(["inspect", *map(str, files), "--where", "1!=a", "--where", "1!=e", "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["facts"] == 2


def test_a_setting_is_set_once():
    assert chosen_settings(["seed=1", "epochs=2"]) == {"seed": 1, "epochs": 2}
    with pytest.raises(IntseError, match="seed twice"):
        chosen_settings(["seed=1", "seed=2"])
