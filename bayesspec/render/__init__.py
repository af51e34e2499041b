"""Results for people: sentences, tables, pictures and pages. Models for Stan."""
