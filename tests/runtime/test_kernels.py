import functools
import subprocess
import sys
import time

import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary

from fernwood._runtime import cache, kernels, rng, waiting
from fernwood._runtime.compiler import options, short_cuts

USE_EVERYTHING = """
import numpy as np, fernwood as fw
from numba.core import event
X = np.random.default_rng(0).random((60, 3))
y = X[:, 0] > 0.5
with event.install_recorder("numba:compile") as compiled:
    fw.RandomForestRegressor(3).fit(X, y).predict(X)
    model = fw.RandomForestClassifier(30, oob_score=True).fit(X, y)
    model.apply(X)
    n_for_plain_input = len(compiled.buffer)
    X.flags.writeable = False
    for other in (X, X.astype("f4"), np.asfortranarray(X), X[:, ::-1], X > 0.5, X.astype(">f8")):
        model = fw.ExtraTreesClassifier(3, min_samples_leaf=np.int8(2))
        model.fit(other, y, X[:, 0]).predict(other)
print(n_for_plain_input, len(compiled.buffer) - n_for_plain_input)
"""


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_no_form_of_input_and_no_later_process_compiles_again():
    assert run(USE_EVERYTHING).stdout.split()[1] == "0"
    assert run(USE_EVERYTHING).stdout.split() == ["0", "0"]


def test_the_suite_checks_the_bounds_of_kernels():
    with pytest.raises(IndexError):
        kernels.kernel(lambda array: array[1])(np.array([7]))


def test_the_working_clock_stands_still_while_a_kernel_compiles():
    start, working_start = time.perf_counter(), waiting.working_time()
    with waiting.preparing_a_kernel():
        time.sleep(0.2)
    assert waiting.working_time() - working_start < time.perf_counter() - start - 0.19


@pytest.mark.parametrize(("terminal", "folder"), [(True, "."), (False, "."), (False, None)])
def test_compiling_is_told_once_on_a_terminal_or_uncached(terminal, folder, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(waiting, "folder_to_write", lambda: folder)
    announce = functools.cache(waiting.announce_compiling.__wrapped__)
    monkeypatch.setattr(waiting, "announce_compiling", announce)
    monkeypatch.setattr(cache, "load", lambda *_: None)
    for _ in range(2):
        kernels.kernel(rng.scramble)(1)
    assert capsys.readouterr().err.count("compiling") == (terminal or not folder)


def test_the_short_cuts_through_numba_are_taken():
    assert {"pipeline_class": short_cuts.KernelCompiler} == options.KERNEL_OPTIONS


WITHOUT_A_STEP = """
import numpy as np
import numba.core.typed_passes as passes
del passes.NoPythonBackend
from fernwood._runtime import cache, kernels
from fernwood._runtime.compiler import options
cache.load = lambda *_: None
print(options.KERNEL_OPTIONS, kernels.kernel(lambda array: min(array[0], 9))(np.array([7])))
"""


def test_numbas_own_compiler_stands_in_for_a_missing_step():
    assert run(WITHOUT_A_STEP).stdout == "{} 7\n"


def test_overriding_a_step_that_numba_lacks_is_noticed():
    with pytest.raises(AttributeError, match="_gone"):
        short_cuts.overriding(type("Library", (JITCodeLibrary,), {"_gone": print}))
