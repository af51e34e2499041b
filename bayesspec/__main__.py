"""`python -m bayesspec` is the `bayesspec` command."""

from bayesspec.cli import main

if __name__ == "__main__":
    main()
