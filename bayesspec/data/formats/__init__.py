"""One reader for each kind of file. Each yields at least one piece of tidy columns."""
