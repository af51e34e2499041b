"""How large a spec may be. Anything larger is refused before work starts."""

MAX_BYTES = 16 * 2**20
MAX_NODES = 2_000_000  # with each alias counted as what it stands for
MAX_DEPTH = 100  # of mappings and lists; expressions have a limit of their own
MAX_RECORDS = 1_000_000  # in one sensitivity table
MAX_PROBLEMS = 100  # reported at once

TOO_LARGE = f"the spec is larger than {MAX_BYTES // 2**20} MB"
TOO_MANY_NODES = f"the spec holds more than {MAX_NODES:,} values, counting each alias in full"
TOO_DEEP = f"the spec is nested more than {MAX_DEPTH} levels deep"
USE_A_FILE = "keep long columns in a data file"
