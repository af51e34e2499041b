"""Numbers that are read in bulk are those that `float` reads."""

from itertools import product

import numpy as np

from bayesspec.data.notation import plain_numbers


def test_the_same_texts_are_numbers():
    for text in ("".join(own) for n in range(1, 6) for own in product("-+.01e", repeat=n)):
        try:
            expected = [float(text)]
        except ValueError:
            expected = None
        assert repr(plain_numbers([text])) == repr(expected)
    assert not any(plain_numbers(["1", text]) for text in ("1_0", "inf", " 1", "１", "\ud800"))
    assert repr(plain_numbers(["1", None, ""])) == "[1.0, nan, nan]"


def test_the_rounding_is_the_same():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=2000) * 10.0 ** rng.integers(-320, 300, 2000)
    texts = [f"{x:.{digits}g}" for x in numbers for digits in (16, 17, 25)] + ["9007199254740993"]
    assert plain_numbers(texts) == list(map(float, texts))
