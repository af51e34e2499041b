"""Users' names and labels as Stan identifiers and comments. Nothing else of theirs is written."""

import json
import re
import unicodedata

_STAN_WORDS = """
array break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex
complex_matrix complex_row_vector complex_vector continue corr_matrix cov_matrix data else
fatal_error for functions generated get_lp if in increment_log_prob int jacobian lower matrix
model multiplier offset ordered parameters positive_ordered print profile quantities real reject
repeat return row_stochastic_matrix row_vector simplex sum_to_zero_matrix sum_to_zero_vector
target then transformed tuple unit_vector until upper var vector void while fvar true false
auto export extern static struct typedef
"""
# stanc renames C++'s keywords itself, but not the macros of the C library.
_MACROS = (
    "BUFSIZ DOMAIN EDOM EOF ERANGE INFINITY NAN NULL assert errno linux stderr stdin stdout unix"
)
_RESERVED = frozenset(_STAN_WORDS.split() + _MACROS.split())
_SPECIAL = re.compile(r"(M|STAN|EIGEN|BOOST)_.*|.*_(lu?p[dm]f|l?c?cdf|rng|lp|jacobian)")
_LONGEST_NAME, _LONGEST_COMMENT = 60, 90


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, *taken: str) -> None:
        self.taken = set(taken)

    def new(self, wanted: str) -> str:
        name = stem = identifier(wanted)
        count = 1
        while name in self.taken:
            count += 1
            name = f"{stem.rstrip('_')}_{count}"
        self.taken.add(name)
        return name


def identifier(text: str) -> str:
    letters = "".join(map(_in_ascii, unicodedata.normalize("NFKD", text)))
    name = re.sub("[^A-Za-z0-9]+", "_", letters)[:_LONGEST_NAME].strip("_")
    if not name[:1].isalpha() or _SPECIAL.fullmatch(name):
        return f"v_{name}_" if name else "v"
    return f"{name}_" if name in _RESERVED else name


def _in_ascii(letter: str) -> str:
    if letter.isascii():
        return letter
    words = unicodedata.name(letter, "").split()
    if words[:1] == ["GREEK"]:
        spelled = words[-1].lower().replace("lamda", "lambda")
        return spelled.capitalize() if "CAPITAL" in words else spelled
    return "" if unicodedata.combining(letter) else f"u{ord(letter):x}"


def comment(text: str) -> str:
    """One line of printable ASCII, whatever the text holds."""
    cut = text if len(text) <= _LONGEST_COMMENT else text[:_LONGEST_COMMENT] + "..."
    return "// " + re.sub("[^ -~]", lambda other: json.dumps(other[0])[1:-1], cut)
