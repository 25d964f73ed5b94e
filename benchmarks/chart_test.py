"""The chart shows every program of a whole table, and refuses any other."""

from xml.etree import ElementTree

import pytest

from benchmarks import chart

TABLE = """\
program                    steady    first   memory
slow_one                     0.25     2.00     0.50
fast_one                    36.00     8.00     0.50
geometric mean               3.00     4.00     0.50
"""


def test_it_shows_each_program_and_the_means(tmp_path):
    chart.draw(chart.read(TABLE), tmp_path / "chart.svg")
    texts = ElementTree.parse(tmp_path / "chart.svg").iterfind(".//{*}text")
    shown = "|".join(text.text.replace("\N{MULTIPLICATION SIGN}", "x") for text in texts)
    assert "geometric mean|fast one|slow one|3.0x|36x|0.25x (slower)|Each call" in shown
    assert "4.0x|8.0x|2.0x|First result" in shown
    assert "same speed|as JAX" in shown


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "not a table"),
        (TABLE.replace("steady", "memory"), "not a table"),
        (TABLE.partition("geometric")[0], "programs may be missing"),
        (TABLE.replace("36.00", ""), "three numbers"),
        (TABLE.replace("36.00", "0.00"), "positive"),
        (TABLE.replace("36.00", "nan"), "positive"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        chart.read(table)
