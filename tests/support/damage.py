"""Seeded cases for fuzzing, what counts as a refusal, and damage to the bytes of a file.

FERNWOOD_FUZZ sets the number of cases of each test in `fuzz`, for a long run.
"""

import dis
import os
import re
from contextlib import contextmanager

import numpy as np

_NUMBER = re.compile(rb"-?\d[-+.e\d]*")
_TOKEN = re.compile(rb'<(\w+)>[^<]*</\1>|<[^<>]*>|"[^"\n]*"|[\w.]+|\S')
_NUMBERS = b"0 1 2 3 9 -1 -7 .5 255 1025 65536 2147483648 1e30 1e308 1e999 1e-320 nan -inf".split()
_NUMBERS += [b"9" * 5000, b"1,5", b"0x10", "\u0663".encode(), "\u00b2".encode()]
_TOKENS = b'|x| |\n|\r|\t|\0|\xff|"|,|;|/|..|\\|#|&|<|<_/>|<!--|null|true|[]|{}|""'.split(b"|")
_TOKENS += [rb'"\ud800"', rb'"\u0000"', b"1 1", b"x" * 5000]
_WORDS = [0, 1, 2, 3, 8, 255, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
_BRACKETS = [(b"[", b"]"), (b'{"a":', b"}"), (b"<_>", b"</_>"), (b"(", b")"), (b"a/", b"")]


def n_inputs(quick):
    return int(os.environ.get("FERNWOOD_FUZZ", quick))


def cases(quick):
    """A random stream for each case. A failure's last printed line is its seed."""
    for seed in range(n_inputs(quick)):
        print(seed)
        yield np.random.default_rng(seed)


def pick(random, choices):
    return choices[random.integers(len(choices))]


@contextmanager
def maybe_refused():
    """Gives a list that gets a ValueError of Fernwood's own. Any other error is raised."""
    refusals = []
    try:
        yield refusals
    except ValueError as error:
        if not is_refusal(error):
            raise
        refusals.append(error)


def is_refusal(error):
    """Whether Fernwood raised it on purpose, in words that do not just quote an accident."""
    cause = error.__cause__ or error.__context__
    if isinstance(cause, IndexError) and str(cause) == "index is out of bounds":
        return False  # Numba's bounds check, which users do not have
    if cause and str(cause) and str(cause) in str(error) and not is_refusal(cause):
        return False
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    # NumPy's compiled code has no frame, so its errors seem to come from the line that called it.
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    module = last.tb_frame.f_globals["__name__"]
    return module.partition(".")[0] == "fernwood" and instruction == "RAISE_VARARGS"


def damaged(data, rng):
    """`data` with one to three faults. `rng` is a `random.Random`."""
    is_text = b"\0" not in data
    faults = [_flip, _cut, _drop, _repeat]
    faults += [_nest, *[_swap_number, _swap_token] * 4] if is_text else [_flip, _swap_word] * 3
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        data = data and rng.choice(faults)(data, rng)
    return data


def _place(data, rng):
    """Half of the time near the start, where the headers are."""
    return rng.randrange(min(len(data), rng.choice([200, len(data)])))


def _flip(data, rng):
    at = _place(data, rng)
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def _cut(data, rng):
    return data[: rng.randrange(len(data))]


def _drop(data, rng):
    at = _place(data, rng)
    return data[:at] + data[at + rng.randint(1, 40) :]


def _repeat(data, rng):
    at = _place(data, rng)
    return data[:at] + data[at : at + rng.randint(1, 80)] * rng.choice([1, 2, 200]) + data[at:]


def _swap_word(data, rng):
    at, size = _place(data, rng), rng.choice([2, 4])
    word = (rng.choice(_WORDS) % 256**size).to_bytes(size, rng.choice(["little", "big"]))
    return data[:at] + word + data[at + size :]


def _swap_number(data, rng):
    return _swap(data, rng, _NUMBER, lambda _: rng.choice(_NUMBERS))


def _swap_token(data, rng):
    return _swap(data, rng, _TOKEN, lambda tokens: rng.choice(rng.choice([_TOKENS, tokens])))


def _nest(data, rng):
    (opening, closing), depth = rng.choice(_BRACKETS), rng.choice([1, 40, 5000])
    return _swap(data, rng, _TOKEN, lambda all_: opening * depth + all_[0] + closing * depth)


def _swap(data, rng, pattern, replacement):
    if not (matches := list(pattern.finditer(data))):
        return data
    start, end = rng.choice(matches).span()
    return data[:start] + replacement([match[0] for match in matches]) + data[end:]
