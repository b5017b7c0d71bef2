"""How the commands read and write table files."""

import io
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import fernwood as fw
from fernwood._cli.app import app
from fernwood._io.filesystem import replacing
from fernwood._io.tables.parquet_folder import parquet_files

TRAIN = "train --target y --model tree -o m.fw"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def classes():
    return fw.load("m.fw").classes_.tolist()


@pytest.mark.parametrize("label", ["NA", "null", "N/A"])
def test_a_class_that_looks_missing_is_asked_about(run, label):
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5], "y": ["EU", label, "APAC"]})
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    complaint = run(f"{TRAIN} t.csv", status=1).err
    assert f"line 3: '{label}'" in complaint and f"--missing '{label}'" in complaint
    assert "left out 1 of 3 rows" in run(f"{TRAIN} t.csv --missing ?,{label}").err
    for words in (["t.parquet"], ["t.csv", "--missing", ""]):
        run([*TRAIN.split(), *words])
        assert classes() == ["APAC", "EU", label]
        assert '"n_rows": 3' in run("evaluate m.fw t.csv --json").out


def test_classes_that_differ_only_by_case_are_not_merged_into_one(run):
    Path("t.csv").write_text("x,y\n1,AABB\n2,aabb\n")
    assert "Read" not in run(f"{TRAIN} t.csv").err
    assert classes() == ["AABB", "aabb"]


@pytest.mark.parametrize(
    ("training", "flags", "row"),
    [
        ("x;y\n13/01/2021;a\n13/10/2021;b\n", "", "x\n02/11/2021\n"),
        ("x,y\n01/13/2021,b\n10/13/2021,a\n", "", "x\n02/11/2021\n"),
        ("x,y\n01/01/2021,a\n01/10/2021,b\n", "--date-order dmy", "x\n02/11/2021\n"),
        ("x;y\n0,5;a\n2000;b\n", "", "x;z\n1.234;k\n"),
        ("x;y\n0,5;a\n2000;b\n", "", "x\n1.234\n"),
        ("x;y\n0,5;b\n2000;a\n", "", "x;z\n1,234;k\n"),
        ("x,y\n0.5,a\n2000,b\n", "", 'x,z\n"1,234",k\n'),
        ("x,y\n3/24/45,b\n3/24/85,a\n", "", "x\n3/4/30\n"),
        ("x,y\n1,a\n2,a\n-9,b\n8,b\n9,b\n", "--missing -9", "x\n-9\n"),
    ],
)
def test_a_model_reads_one_row_as_it_read_its_table(run, training, flags, row):
    Path("t.csv").write_text(training)
    Path("new.csv").write_text(row)
    run(f"{TRAIN} t.csv {flags}")
    assert run("predict m.fw new.csv").out.split() == ["y", "b"]
    record = pd.read_csv("new.csv", sep=";" if ";" in row else ",", dtype=str).to_dict("records")
    assert fw.load("m.fw").predict(record).tolist() == ["b"]


@pytest.mark.parametrize(
    ("content", "flags", "remedy"),
    [
        ("x,y\n1/2/2024,a\n", "", "--date-order dmy"),
        ("x;y\n1.234;a\n", "", "--decimal ,"),
        ("x z y\n1 5 a\n2 6 b\n", "", "--separator space"),
        ("x,y\n1,a\n", "--encoding klingon", "--encoding takes"),
        ("x,y\n1,é\n", "--encoding ascii", "--encoding names"),
        ("x,y\n1,a\n", "--decimal ;", "--decimal takes"),
    ],
)
def test_an_error_names_the_option(run, content, flags, remedy):
    Path("t.csv").write_text(content, "utf-8")
    assert remedy in run(f"{TRAIN} t.csv {flags}", status=1).err


def test_a_workbook_and_its_percentages(run):
    table = pd.DataFrame({"x": [0.1, 0.9], "y": ["thé", "café"]})
    with pd.ExcelWriter("t.xlsx") as book:
        table[["x"]].to_excel(book, sheet_name="notes", index=False)
        table.to_excel(book, sheet_name="data", index=False)
    table.assign(x=["10%", "90%"]).to_csv("t.csv", index=False, encoding="mac-roman")
    run(f"{TRAIN} t.xlsx --sheet 2")
    assert run("predict m.fw t.xlsx").out.split() == ["y", "thé", "café"]
    assert "percentage" in run("predict m.fw t.csv --encoding mac-roman", status=1).err
    run(f"{TRAIN} t.csv --encoding mac-roman")
    assert classes() == ["café", "thé"]
    assert "percentage" in run("predict m.fw t.xlsx", status=1).err


def test_every_option_that_takes_one_value_refuses_two(run):
    twice = [
        f"{name} {option.opts[0]} 1 {option.opts[-1]} 2"
        for name, command in typer.main.get_command(app).commands.items()
        for option in command.params
        if option.opts[0].startswith("-") and not (option.multiple or option.is_flag)
    ]
    assert len(twice) > 50
    for command in [*twice, "traincascade -w 20 -w 24", "createsamples -num 1 -num 2"]:
        assert "takes one value" in run(command, status=1).err, command


def test_output_survives_a_terminal_that_lacks_a_letter(run, monkeypatch):
    Path("t.csv").write_text("x,y\n1,是\n2,no\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := io.BytesIO(), "ascii"))
    run(f"{TRAIN} t.csv --test t.csv")
    sys.stdout.flush()
    assert rb"\u662f" in screen.getvalue()


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_output_to_an_open_file_is_appended():
    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("a") as redirected:
        Path("stdout").symlink_to(f"/dev/fd/{redirected.fileno()}")
        with replacing("stdout") as file:
            file.write(b"later\n")
    assert Path("all.csv").read_text() == "earlier\nlater\n"


@pytest.mark.parametrize("given", [".", "lake", "lake/data"])
@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/0"])
def test_a_folder_whose_log_says_which_rows_are_deleted_is_refused(given, log):
    for path in (Path("lake/data/part.parquet"), Path("lake", log)):
        path.parent.mkdir(parents=True)
        path.touch()
    with pytest.raises(ValueError, match="may include deleted rows"):
        parquet_files(Path(given))
