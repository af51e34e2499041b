"""The expression language: parse it, evaluate it, and find structure in it."""
