"""A kernel's entry is all that keeps machine code from arguments of other types."""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pytest

from fernwood._runtime import rng
from fernwood._runtime.kernels import kernel

RECORD = np.dtype([("flag", "u1"), ("value", "f8")])


class Pair(NamedTuple):
    first: Any
    second: Any


class Swapped(NamedTuple):
    second: Any
    first: Any


def corner(array):
    return array[1, 0], array.size


def echo(value):
    return value


def first_of(pair):
    return pair.first[0]


def test_each_kind_of_array_gets_its_own_code():
    compiled, table = kernel(corner), np.arange(1.0, 25).reshape(4, 6)
    frozen = table.copy()
    frozen.flags.writeable = False
    arrays = [table, table.astype("i8"), table.astype("f4"), table.T, table[::-1, ::2], frozen]
    for array in arrays * 2:
        assert compiled(array) == corner(array)
    assert compiled(table.reshape(24, 1)) == (2, 24)  # in both orders at once
    assert len(compiled.code) == len(arrays)


@pytest.mark.parametrize("other", [np.ones(4), np.ones((2, 2), ">f8"), 1.0, (), None, [[1], [2]]])
def test_code_for_one_type_never_takes_another(other):
    compiled = kernel(corner)
    compiled(np.ones((2, 2)))
    with pytest.raises(Exception, match=r"A kernel takes|getitem|Unsupported array"):
        compiled(other)


def test_the_number_of_arguments_is_checked():
    compiled = kernel(echo)
    compiled(1)
    for arguments in ((), (1, 2)):
        with pytest.raises(TypeError):
            compiled(*arguments)


def test_numbers_and_tuples_keep_their_values():
    compiled = kernel(echo)
    numbers = -1, np.int8(-3), np.uint8(200), np.uint64(2**64 - 1), 0.1, np.float32(0.1), np.True_
    assert compiled(numbers) == numbers
    nested = compiled(Pair(False, Swapped(-(2**63), (1.5, 2.5))))
    assert repr(nested) == repr(Pair(False, Swapped(-(2**63), (1.5, 2.5))))


def test_python_and_numpy_numbers_share_their_code():
    compiled = kernel(echo)
    assert [compiled(one) for one in (1, np.int64(2), 0.5, np.float64(1.5))] == [1, 2, 0.5, 1.5]
    assert len(compiled.code) == 2
    with pytest.raises(OverflowError):
        compiled(2**63)


def test_the_classes_of_tuples_and_the_fields_of_records_are_told_apart():
    compiled, one, two = kernel(first_of), np.array([1]), np.array([2])
    assert (compiled(Pair(one, two)), compiled(Swapped(one, two))) == (1, 2)
    compiled = kernel(lambda records: records[0].value)
    assert compiled(np.array([(1, 0.5)], RECORD)) == 0.5
    assert compiled(np.array([(0.25, 1)], RECORD.descr[::-1])) == 0.25


def test_calls_leave_the_counts_of_references_as_they_were():
    compiled, pair = kernel(first_of), Pair(np.array([1]), np.array([2.0]))
    other = pair._replace(second=1)

    def counts():
        compiled(pair), compiled(other)
        return list(map(sys.getrefcount, (pair, *pair, Pair, NotImplemented)))

    assert counts() == counts()


def test_threads_may_make_the_first_call_together():
    compiled, together = kernel(echo), threading.Barrier(4)

    def call(number):
        together.wait()
        return compiled(number)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(call, [1, 2.5, 3, 4.5])) == [1, 2.5, 3, 4.5]
    assert len(compiled._entries) == 2


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(rng._draw)) is rng._draw


NEEDS_NUMBAS_LIBRARY = """
import math
from fernwood._runtime.kernels import kernel
print(kernel(lambda x: math.gamma(x))(5.0))
"""


def test_code_that_calls_numbas_own_library_loads_in_a_later_process():
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", NEEDS_NUMBAS_LIBRARY]) == b"24.0\n"
