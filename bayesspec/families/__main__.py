"""Prints docs/families.md."""

from bayesspec.families.documentation import reference_markdown

if __name__ == "__main__":
    print(reference_markdown(), end="")
