"""The `fernwood train` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fernwood as fw

from ..options import AsJson, PageFile, check_output
from ..terminal import show, tell
from . import options
from .options import ModelName
from .quick_import import import_scikit_learn

_SCORES = {
    "oob_score": "Out-of-bag",
    "held_out_score": "Held-out",
    "cross_validated_score": "Cross-validated",
}


def train(
    table: options.TableFile,
    target: Annotated[list[str], options.column_list("The column to predict.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")],
    model: Annotated[
        ModelName | None,
        Option(
            case_sensitive=False,
            help="What to train. By default gradient-boosting; or forest for several targets, "
            "very many classes or a cluster.",
        ),
    ] = None,
    task: options.ChosenTask = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter, such as max_depth=8; in boosting also flavor=logit, "
            "estimator=tree or estimator.max_depth=5. Repeatable.",
        ),
    ] = None,
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep these groups whole, such as patients.")
    ] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Make the probabilities match how often classes occur.")
    ] = False,
    threshold: options.Goal = None,
    positive: options.Positive = None,
    test: Annotated[Path | None, Option(metavar="TABLE", help="Evaluate on this table.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page on the model and its scores.")
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler; TABLE is then a Parquet folder."),
    ] = None,
    read_options: options.ReadOptions = options.ALL_DETECTED,
    as_json: AsJson = False,
) -> None:
    """Train a model on a table and save it."""
    import_scikit_learn()
    from ..._estimator import model_of
    from ..._models.base import TableModel
    from ..._report.description import decision_rows
    from ..._report.importances import leading_columns
    from ..._report.scored_rows import ScoredRows
    from ..._text import Report, counted, format_table, printable
    from . import columns
    from .cluster import train_on_cluster
    from .training import TrainingOptions, decide, score_if_lacking, train_on_file

    if cluster and (groups or report):
        flag = "--groups" if groups else "--report"
        raise ValueError(f"{flag} needs all rows on one machine; leave out it or --cluster.")
    check_output(output, table, test)
    if report:
        PageFile(report, "--report").check(table, test)
        if report.resolve() == output.resolve():
            raise ValueError(f"{report} is also the model's file; give --report another name.")
    if test and not test.exists():
        raise ValueError(f"{test} does not exist; check --test.")
    choices = TrainingOptions(
        model, settings or [], target, task, categorical, ignore, calibrate, threshold, positive
    )
    if choices.chooses and cluster and model != ModelName.GRADIENT_BOOSTING:
        raise ValueError(
            "On a cluster only --model gradient-boosting holds out rows to calibrate on or to "
            "choose a threshold on."
        )
    if cluster:
        trained = train_on_cluster(cluster, table, choices, output, read_options)
    else:
        trained = train_on_file(table, choices, groups, read_options)
    estimator, n_rows = trained.estimator.set_params(verbose=0), trained.n_rows
    cross_validated_score = decide(trained, choices)
    fw.save(estimator, output)
    name, n_columns = type(estimator).__name__, estimator.n_features_in_
    size = f"{counted(n_rows, 'row')} of {counted(n_columns, 'column')}"
    tell(f"Trained {name} on {size} in {trained.seconds:.2f} s, and saved it to {output}.")

    if not (test or choices.chooses):
        cross_validated_score = score_if_lacking(trained, choices)
    learned = model_of(estimator, TableModel)
    facts = {"model": name, "task": trained.task, "n_rows": n_rows, "n_columns": n_columns}
    facts |= {
        "seconds": trained.seconds,
        "oob_score": getattr(estimator, "oob_score_", None),
        "held_out_score": getattr(estimator, "held_out_score_", None),
        "cross_validated_score": cross_validated_score,
    }
    facts["test"], texts, labelled = None, [], None
    measure = "accuracy" if trained.task == options.Task.CLASSIFICATION else "R²"
    for key, title in _SCORES.items():
        if facts[key] is not None and learned.decision.is_plain:
            texts.append(f"{title} {measure}: {facts[key]:.4f}")
    if not learned.decision.is_plain:
        texts.append(format_table(decision_rows(learned), n_left=2))
    facts |= {"threshold": learned.decision.threshold, "held_out": None}
    if own := ScoredRows.held_out(estimator):
        facts["held_out"] = {"source": own.source, **own.scores[0]}
        if not test:
            how = ", each under choices made on other rows" if learned.decision.bases else ""
            texts.append(f"On {own.source} rows{how}:\n{own.scores[0]}")
    if model == ModelName.RANSAC:
        facts["n_inliers"] = int(estimator.inlier_mask_.sum())
        texts.append(f"Inliers: {facts['n_inliers']:,} of {counted(n_rows, 'row')}")
    if test:
        labelled = columns.read_labelled(test, read_options, learned)
        facts["test"] = fw.evaluate(estimator, *labelled)
        columns.tell_if_seen(learned, labelled[0], test)
        texts.append(f"On {test}:\n{facts['test']}")
    facts["leading_columns"] = leading_columns(estimator, labelled)
    if facts["leading_columns"]:
        texts.append(f"Most important: {', '.join(map(printable, facts['leading_columns']))}")
    if texts or as_json:
        show(Report(facts, "\n\n".join(texts)), as_json)
    if report and trained.rows:
        fw.report(estimator, *trained.rows, test=labelled, title=table.name).save(report)
        tell(f"Wrote the report to {report}.")
