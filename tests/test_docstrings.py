"""Every public name has a numpydoc docstring that is complete. `-k NAME` checks one."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from make_api import methods_of, public_names, results_of
from numpydoc.docscrape import NumpyDocString, get_doc_object
from numpydoc.validate import validate

import fernwood as fw
from fernwood._docstrings import documented, spelled

SAVED = Path(__file__).with_name("saved")
OPTIONAL = {"ES01", "SA01"}  # an extended summary, and See Also
PUBLIC = dict(public_names())
MODELS = [name for name, one in PUBLIC.items() if "." not in name and hasattr(one, "fit")]


def faults(public, optional):
    found = validate(get_doc_object(public))["errors"]
    yield from (f"{code} {message}" for code, message in found if code not in optional)
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    kinds = {one.name: one.type for one in NumpyDocString(public.__doc__ or "")["Parameters"]}
    for name, one in inspect.signature(public).parameters.items():
        if name in kinds and one.default is not one.empty:
            stated = re.search(r"default=(.*)", kinds[name])
            if not stated or eval(stated[1], {"inf": np.inf, "np": np}) != one.default:
                yield f"{name} should state default={spelled(one.default)}"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_and_those_of_its_methods_are_valid(name):
    public = PUBLIC[name]
    found = list(faults(public, OPTIONAL))
    if inspect.isclass(public):
        for inner, method in methods_of(public):
            found += [f".{inner}: {fault}" for fault in faults(method, OPTIONAL | {"EX01"})]
    assert not found, "\n".join(found)


def fitted_with_every_attribute(kind):
    parameters = inspect.signature(kind).parameters
    if "X" not in inspect.signature(kind.fit).parameters or hasattr(kind, "source_"):
        models = map(fw.load, sorted(SAVED.glob("v*/*.fw"), reverse=True))
        return next(model for model in models if type(model) is kind)
    wanted = {"n_estimators": 20, "bootstrap": True, "oob_score": True, "n_iter_no_change": 2}
    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    model = kind(random_state=0, **{name: wanted[name] for name in wanted.keys() & parameters})
    return model.fit(X, (X["a"] > 0.5).astype(int))


@pytest.mark.parametrize("name", MODELS)
def test_the_documented_attributes_are_those_of_a_fitted_model(name):
    model = fitted_with_every_attribute(PUBLIC[name])
    present = {one for one in dir(model) if re.fullmatch(r"[a-z]\w*_", one) and hasattr(model, one)}
    entries = NumpyDocString(PUBLIC[name].__doc__)["Attributes"]
    assert {one.name for one in entries if one.name.endswith("_")} == present
    assert [one.name for one in entries if not (one.type and one.desc)] == []


@pytest.mark.parametrize("kind", results_of(PUBLIC).values(), ids=lambda kind: kind.__name__)
def test_a_result_documents_its_fields_and_methods(kind):
    fields = {name for name in kind.__annotations__ if not name.startswith("_")}
    assert {one.name for one in NumpyDocString(kind.__doc__)["Attributes"]} >= fields
    assert fields or issubclass(kind, dict)  # whose keys are in its function's Notes
    for _, method in methods_of(kind):
        assert list(faults(method, OPTIONAL | {"EX01"})) == []


SHARED = """
Parameters
----------
size : int
    Shared.
colour : str
    Shared,

    in two paragraphs.
unused : int
    Shared.

Attributes
----------
size_ : int
    Shared.
"""


def test_shared_entries_complete_a_docstring_in_the_order_of_its_signature():
    @documented(SHARED)
    class Thing:
        """A thing.

        Parameters
        ----------
        size : float
            Its own.

        Examples
        --------
        >>> Thing()
        """

        def __init__(self, colour="red", *, size=2e9): ...

    assert Thing.__doc__.split("\n") == [
        *["A thing.", "", "Parameters", "----------"],
        *['colour : str, default="red"', "    Shared,", "", "    in two paragraphs."],
        *["size : float, default=2e9", "    Its own.", ""],
        *["Attributes", "----------", "size_ : int", "    Shared.", ""],
        *["Examples", "--------", ">>> Thing()", ""],
    ]


def test_a_missing_entry_a_stale_one_and_a_wrong_default_are_found():
    @documented(SHARED)
    def paint(shade, size=1):
        """Paint.

        Parameters
        ----------
        size : int, default=2
            Wrong.
        gone : int
            Stale.
        """

    missing, stale, default = faults(paint, OPTIONAL | {"EX01"})
    assert "shade" in missing and "gone" in stale and default == "size should state default=1"


def test_every_public_name_loads_without_docstrings():
    code = (
        "import fernwood as fw; [getattr(fw, name) for name in fw.__all__]; print(fw.load.__doc__)"
    )
    result = subprocess.run([sys.executable, "-OO", "-c", code], capture_output=True, text=True)
    assert result.stdout == "None\n", result.stderr
