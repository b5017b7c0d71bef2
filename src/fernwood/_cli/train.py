import ast
import difflib
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fernwood as fw

from . import options
from .terminal import show, tell


class Model(StrEnum):
    FOREST = "forest"
    EXTRA_TREES = "extra-trees"
    TREE = "tree"
    BAGGING = "bagging"
    FERNS = "ferns"


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


_FAMILIES = {
    Model.FOREST: "RandomForest",
    Model.EXTRA_TREES: "ExtraTrees",
    Model.TREE: "DecisionTree",
    Model.BAGGING: "Bagging",
    Model.FERNS: "RandomFerns",
}


def _columns(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose} Repeat it, or list several with commas.")


def train(
    table: options.TableFile,
    target: Annotated[list[str], _columns("The column to predict.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")],
    model: Annotated[Model, Option(case_sensitive=False, help="What to train.")] = Model.FOREST,
    task: Annotated[
        Task | None, Option(case_sensitive=False, help="By default the target decides.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter, such as max_depth=8. Repeatable."),
    ] = None,
    categorical: Annotated[list[str] | None, _columns("A column of codes, not quantities.")] = None,
    ignore: Annotated[list[str] | None, _columns("A column not to learn from.")] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Draw rows in these groups, such as patients.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="TABLE", help="Evaluate on this table.")] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a model on a table and save it."""
    from .._io.columns import Categories
    from .._report.text import Report, counted
    from . import tables

    options.check_output(output, table, test)
    if test and not test.exists():
        raise ValueError(f"{test} does not exist; check --test.")
    if groups and model in (Model.TREE, Model.FERNS):
        raise ValueError(f"--groups sets how rows are sampled, and --model {model} takes them all.")
    with tables.reading(table, separator, decimal, date_order) as sheet:
        targets, codes = tables.find_all(sheet, target), tables.find_all(sheet, categorical)
        y, chosen_task = tables.training_targets(sheet, targets, task, codes)
        estimator = _build(model, chosen_task, settings or [], bool(groups))
        left_out = [
            *targets,
            *tables.find_all(sheet, ignore),
            *([sheet.find(groups)] if groups else []),
        ]
        rows = tables.rows_with_targets(sheet, y)
        X, y = tables.training_features(sheet, left_out, codes).take(rows), y.take(rows)
        extras = {}
        if groups:
            members = sheet.column(groups, "category")
            assert isinstance(members, Categories)
            extras["groups"] = members.codes[rows]
            if (lacking := rows[extras["groups"] < 0]).size:
                raise ValueError(
                    f"{table}, {sheet.locate(lacking[0])}: the row has no {groups!r}; give it one."
                )

    start = time.perf_counter()
    estimator.set_params(verbose=estimator.verbose or sys.stderr.isatty()).fit(X, y, **extras)
    seconds = time.perf_counter() - start
    fw.save(estimator.set_params(verbose=0), output)
    name, size = (
        type(estimator).__name__,
        f"{counted(len(X), 'row')} of {counted(len(X.columns), 'column')}",
    )
    tell(f"Trained {name} on {size} in {seconds:.2f} s, and saved it to {output}.")

    facts = {"model": name, "task": chosen_task, "n_rows": len(X), "n_columns": len(X.columns)}
    facts |= {"seconds": seconds, "oob_score": getattr(estimator, "oob_score_", None), "test": None}
    texts = []
    if facts["oob_score"] is not None:
        measure = "accuracy" if chosen_task == Task.CLASSIFICATION else "R²"
        texts.append(f"Out-of-bag {measure}: {facts['oob_score']:.4f}")
    if test:
        with tables.reading(test, separator, decimal, date_order) as sheet:
            labelled = tables.labelled_rows_for(estimator, sheet, None)
        facts["test"] = fw.evaluate(estimator, *labelled)
        texts.append(f"On {test}:\n{facts['test']}")
    if texts or as_json:
        show(Report(facts, "\n\n".join(texts)), as_json)


def _build(model: Model, task: str, settings: list[str], has_groups: bool) -> Any:
    """Unless set otherwise, a model is seeded, and has an out-of-bag score if it has bags."""
    kind = _FAMILIES[model] + ("Classifier" if task == Task.CLASSIFICATION else "Regressor")
    if not hasattr(fw, kind):
        raise ValueError(f"--model {model} cannot do {task}; choose another, or change --task.")
    estimator = getattr(fw, kind)(random_state=0)
    chosen = dict(_parse_setting(setting, list(estimator.get_params())) for setting in settings)
    if chosen.get("bootstrap", has_groups or getattr(estimator, "bootstrap", False)):
        estimator.set_params(bootstrap=True, oob_score=True)
    return estimator.set_params(**chosen)


def _parse_setting(setting: str, names: list[str]) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    name = name.lower().replace("-", "_")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as max_depth=8, and not {setting!r}.")
    if name not in names:
        closest = ", ".join(difflib.get_close_matches(name, names, cutoff=0))
        raise ValueError(f"This model has no parameter {name!r}; the closest names are {closest}.")
    try:
        return name, ast.literal_eval(text.title() if text.isalpha() else text)  # true, none
    except (ValueError, SyntaxError, TypeError):
        return name, text.lower()
