import io

import polars as pl

import forewarn

TABLE = (
    "mrn,time,end,variable,value,unit\n"
    "a,1,,BP [arm],120,mm[Hg]\nb,2,,BP [arm],-1,mm[Hg]\nb,9,,BP [arm],90,mm[Hg]\n"
    "a,,,sex,[bold]f\x1b,\na,2,5,heparin,,\nb,3,,fall,,\n"
)


def test_a_name_that_the_output_cannot_encode_is_escaped(cli, saved, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", output)
    assert cli("convert", saved("entity,time,variable\na,1,β-blocker\n")).code == 0
    assert rb"\u03b2-blocker" in output.buffer.getvalue()


def test_the_summary_of_each_variable(saved):
    converted = forewarn.convert(saved(TABLE), entity_column="mrn", missing=["-1"])
    assert converted.variables.drop("texts").rows() == [
        ("BP [arm] [mm[Hg]]", "numbers", "mm[Hg]", 2, 1.0, 90, 120),
        ("fall", "points", None, 1, 0.5, None, None),
        ("heparin", "intervals", None, 1, 0.5, None, None),
        ("sex", "fixed, text", None, 1, 0.5, None, None),
    ]


def test_the_command_says_what_it_understood(cli, saved, tmp_path):
    out = tmp_path / "events.parquet"
    options = ["--entity-column", "mrn", "--missing", "-1", "--time-unit", "h", "-o", out]
    ran = cli("convert", saved(TABLE), *options)
    assert ran.code == 0
    assert "5 rows, 2 entities, 4 variables, from 1 to 9 hours." in ran.out
    assert "[bold]f" in ran.out and "\x1b" not in ran.out
    assert "skipped 1 row" in ran.err
    assert pl.read_parquet(out)["value"].to_list() == [120, 90, None, None, None]


def test_bad_input_leaves_no_output(cli, saved, tmp_path):
    source = saved(TABLE)
    ran = cli("convert", source, "-o", tmp_path / "events.csv")
    assert (ran.code, list(tmp_path.iterdir())) == (2, [source])
    assert "mrn" in ran.err and "--entity-column" in ran.err
    assert ".parquet" in cli("convert", source, "-o", tmp_path / "events.doc").err
