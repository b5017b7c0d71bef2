"""`fernwood predict` on files of several batches: what it copies, how it writes, and its errors."""

import csv
import io
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fernwood as fw
from fernwood._io import parquet_writer
from fernwood._io.tables.formats import csv_stream, source

IDS = [
    "007",
    "1.50",
    "1e5",
    " a b ",
    'say "hi", twice',
    "two\nlines",
    "NA",
    "",
    "Zoë",
    "-5",
    "+4917",
]
FORMULAS = ["=1+1", "@cmd", "+a", "-2+3", " =A1", "\t1", '=HYPERLINK("a","b")', "\u00a0=1"]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A table of three batches in t.csv, and its model in m.fw."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "_MAX_PART_ROWS", 250)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.resize(IDS, 600), "size": random.normal(size=600).round(4)})
    table["colour"] = random.choice(["red", "green"], 600)
    table["liked"] = np.where((table["size"] > 0) ^ (table["colour"] == "red"), "yes", "no")
    forest = fw.RandomForestClassifier(7, max_depth=3, random_state=0)
    fw.save(forest.fit(table[["size", "colour"]], table["liked"]), "m.fw")
    table.to_csv("t.csv", index=False)
    return table


def as_text(text, **options):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, **options)


def test_kept_columns_are_as_written_beside_the_models_own_answers(run, shop):
    found = as_text(run("predict m.fw t.csv --keep ID --probabilities").out)
    assert list(found) == ["id", "liked", "probability_no", "probability_yes"]
    assert found["id"].tolist() == shop["id"].tolist()
    shares = fw.load("m.fw").predict_proba(shop)
    assert found["probability_yes"].tolist() == list(map(repr, shares[:, 1].tolist()))
    assert "closest names are 'id'" in run("predict m.fw t.csv --keep idd", status=1).err


def test_keep_all_copies_an_index_too_and_names_the_prediction_apart(run, shop):
    shop.to_csv("t.csv")
    found = list(csv.reader(io.StringIO(run("predict m.fw t.csv --keep-all").out)))
    assert [row[:-1] for row in found] == list(csv.reader(io.StringIO(shop.to_csv())))
    assert found[0][-2:] == ["liked", "predicted_liked"]


def test_kept_text_is_no_formula_in_csv_and_untouched_in_parquet(run, shop):
    numbers = ["-1.5e-07", "-1,5", "-12%", "-"]
    shop[:12].assign(**{"=id": FORMULAS + numbers}).to_csv("t.csv", index=False)
    found = as_text(run("predict m.fw t.csv --keep =id").out)
    assert found["'=id"].tolist() == [f"'{text}" for text in FORMULAS] + numbers
    run("predict m.fw t.csv --keep =id -o out.parquet")
    assert pd.read_parquet("out.parquet")["=id"].tolist() == FORMULAS + numbers


@pytest.mark.parametrize(("sep", "decimal"), [";,", ";.", "\t,", "|."])
def test_the_output_is_in_the_dialect_of_the_input(run, shop, sep, decimal):
    plain = run("predict m.fw t.csv --keep size --probabilities").out
    shop.to_csv("t.csv", index=False, sep=sep, decimal=decimal)
    found = run("predict m.fw t.csv --keep size --probabilities").out
    assert found == plain.translate(str.maketrans(",.", sep + decimal))


def test_a_tsv_file_gets_tabs(run, shop):
    run("predict m.fw t.csv --keep colour -o out.tsv")
    assert Path("out.tsv").read_text().startswith("colour\tliked\n")


def test_parquet_from_csv_keeps_text_and_from_parquet_keeps_types(run, shop, monkeypatch):
    monkeypatch.setattr(parquet_writer, "_BYTES_PER_FILE", 1000)
    run("predict m.fw t.csv --keep id --probabilities -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found["id"].fillna("").tolist() == shop["id"].tolist()
    assert found.iloc[:, 2:].to_numpy().tolist() == fw.load("m.fw").predict_proba(shop).tolist()
    shop = shop.assign(n=2**60 + np.arange(600), tags=[[1, 2]] * 600, day=pd.Timestamp(0).date())
    shop.to_parquet("t.parquet", row_group_size=170)
    run("predict m.fw t.parquet --keep-all -o out.parquet")
    kept = pq.read_table("out.parquet").to_pydict()
    assert kept.pop("predicted_liked") == found["liked"].tolist()
    assert kept == pq.read_table("t.parquet").to_pydict()
    last = run("predict m.fw t.parquet --keep n,tags,day").out.splitlines()[-1]
    assert last.startswith(f'{2**60 + 599},"[1, 2]",1970-01-01,')
    assert sorted(map(str, Path().iterdir())) == ["m.fw", "out.parquet", "t.csv", "t.parquet"]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_standard_input_takes_every_format(run, shop, monkeypatch, name):
    write = {".parquet": shop.to_parquet, ".xlsx": shop.to_excel}.get(
        Path(name).suffix, shop.to_csv
    )
    write(name, index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert run("predict m.fw - --keep colour").out == run("predict m.fw t.csv --keep colour").out


def test_each_warning_comes_once_with_the_count_of_the_whole_file(run, shop):
    shop.loc[[3, 300, 599], "colour"] = ["pink", "grey", "grey"]
    shop.assign(size=shop["size"].map("{} kg".format)).to_csv("t.csv", index=False)
    assert run("predict m.fw t.csv").err.splitlines() == [
        "Read column 'size' as numbers, without 'kg'.",
        "Warning: Column 'colour' has a category that training did not see, such as 'pink', in 3 "
        "of 600 rows; these count as missing.",
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_error_leaves_the_old_output(run, shop, name):
    Path("t.csv").write_text("size,colour\n" + "1,red\n" * 599 + "big,red\n")
    Path(name).write_text("old")
    assert "line 601: 'big'" in run(f"predict m.fw t.csv -o {name}", status=1).err
    assert Path(name).read_text() == "old"
    assert len(list(Path().iterdir())) == 3


def test_a_late_error_is_taken_back_from_a_redirection_and_admitted_to_a_pipe(
    run, shop, monkeypatch
):
    Path("t.csv").write_text("size,colour\n" + "1,red\n" * 599 + "big,red\n")
    piped = run("predict m.fw t.csv", status=1)
    assert "The output stops after 500 rows." in piped.err
    assert piped.out == "liked\n" + "no\n" * 500
    Path("log").write_text("old\n")
    for name, complaint in {"log": "line 601", "t.csv": "also the input"}.items():
        before = Path(name).read_text()
        with Path(name).open("a") as file, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", file)
            assert complaint in run("predict m.fw t.csv", status=1).err
        assert Path(name).read_text() == before


def test_a_models_error_says_from_which_line_it_counts(run, shop):
    fw.save(fw.RANSACRegressor(random_state=0).fit(shop[["size"]], 2 * shop["size"]), "m.fw")
    Path("t.csv").write_text("size,colour\n" + "1,red\n" * 260 + ",red\n")
    error = run("predict m.fw t.csv -o out.csv", status=1).err
    assert "with line 252 as row 0" in error
    assert "in row 10" in error


def test_a_header_stands_for_only_one_of_the_models_columns(run, shop):
    twins = pd.DataFrame({"size": shop["size"], "SIZE": 0.0})
    fw.save(fw.DecisionTreeClassifier().fit(twins, shop["liked"]), "m.fw")
    assert "has no column 'SIZE'" in run("predict m.fw t.csv", status=1).err


def test_memory_does_not_grow_with_the_table(run, shop, monkeypatch):
    monkeypatch.setattr(source, "_MAX_PART_ROWS", 2000)
    monkeypatch.setattr(csv_stream, "_CHUNK_BYTES", 20_000)
    monkeypatch.setattr(csv_stream, "_BLOCK_BYTES", 40_000)
    peaks = []
    for n_rows in (10, 10_000, 80_000):  # the first run imports
        rows = (f"{row:09},0.5,red\n" for row in range(n_rows))
        Path("t.csv").write_text("id,size,colour\n" + "".join(rows))
        tracemalloc.start()
        run("predict m.fw t.csv --keep id --probabilities -o out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_results_come_before_a_pipe_has_ended(shop):
    command = [sys.executable, "-m", "fernwood", "predict", "m.fw", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"id,size,colour\n" + (b"x" * 1000 + b",0.5,red\n") * 3300)
        process.stdin.flush()
        assert process.stdout.readline() == b"liked\n"
        process.stdin.close()
        assert len(process.stdout.readlines()) == 3300
    assert process.returncode == 0


def test_python_knows_the_spellings_that_the_reader_tidied(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    towns = ["New York", "New  York ", "NEW YORK", "Oslo", "oslo", "", "NA", "Rome"] * 9
    raw = pd.DataFrame({"town": towns, "gene": ["Aa", "aa", "aa"] * 24})
    raw.assign(y=np.arange(72) % 8 + 10.5 * (raw["gene"] == "Aa")).to_csv("raw.csv", index=False)
    run("train raw.csv --target y --model tree -o raw.fw")
    expected = list(map(float, run("predict raw.fw raw.csv").out.split()[1:]))
    model, records = fw.load("raw.fw"), raw.to_dict("records")
    with warnings.catch_warnings(action="error"):
        assert [model.predict(one)[0] for one in records] == expected
        assert model.predict(raw).tolist() == model.predict(records).tolist() == expected
    with pytest.warns(UserWarning, match="'gene' has a category that training did not see"):
        model.predict({"town": "Oslo", "gene": "AA"})
