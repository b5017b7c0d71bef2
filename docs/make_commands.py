"""Writes the page of commands from their `--help`: `make docs`."""

import re
from collections.abc import Iterator
from typing import Any

import typer.main
from make_api import DOCS, cell, links, table

from fernwood._cli.app import app

PAGE = DOCS / "reference" / "commands.md"
INTRODUCTION = """\
<!-- Written by `make docs` from the commands' help. Change that, not this page. -->
# Commands

`fernwood COMMAND --help` prints the same texts, and `fernwood --version` the version. Results go to
standard output, and messages and progress to standard error. A mistake gives one sentence and a
non-zero exit status. An option that takes one value refuses two. `--set` takes the parameters that
the [API](api.md) lists for the model."""
GUIDES = {
    "train": "train-command decisions",
    "evaluate": "decisions evaluate-a-detector image-classifier pixel-forests",
    "report": "report",
    "predict": "serving",
    "explain": "explanations",
    "compare": "compare",
    "export": "export",
    "convert": "convert",
    "train-classifier": "image-classifier",
    "classify": "image-classifier",
    "train-detector": "train-a-detector hough-forests",
    "detect": "detection video",
    "train-segmenter": "pixel-forests",
    "segment": "pixel-forests",
    "track": "keypoints",
    "createsamples": "opencv",
    "traincascade": "opencv",
}


def row(parameter: Any, context: Any) -> tuple[str, str]:
    spelling, text = parameter.get_help_record(context)
    choices = re.findall(r"<(.*\|.*)>", spelling)
    text = re.sub(r"\[default: (.*)\]", r"By default `\1`.", text)
    text = re.sub(r"\[(required|[^]]*[<>]=[^]]*)\]", "", text)  # the usage shows what is required
    listed = [f"One of `{one.replace('|', '`, `')}`." for one in choices]
    return f"`{re.sub(' <.*>', '', spelling)}`", cell(text, *listed)


def section(name: str, command: Any) -> Iterator[str]:
    context = command.context_class(command)
    words = [one.metavar for one in command.params if one.param_type_name == "argument"]
    options = [one for one in command.params if one.param_type_name == "option"]
    words += [f"{min(one.opts, key=len)} {one.metavar}" for one in options if one.required]
    yield f"## `{name}`"
    yield f"```text\n{' '.join(['fernwood', name, *words])}\n```"
    yield command.help + f" See {links(GUIDES.get(name, ''), '../guides')}." * (name in GUIDES)
    if command.params:
        yield table(("Argument", "Meaning"), [row(one, context) for one in command.params])
    if command.epilog:
        yield re.sub(r"(?<= )(-\w+(?: -?[\w.]*\w)?)(?=[,.])", r"`\1`", command.epilog)


def page() -> str:
    commands = typer.main.get_command(app).commands
    listed = [(f"[`{name}`](#{name})", cell(one.help)) for name, one in commands.items()]
    parts = [INTRODUCTION, table(("Command", "Job"), listed)]
    parts += [part for name, one in commands.items() for part in section(name, one)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
