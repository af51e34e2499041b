.PHONY: bench
bench:
	.venv/bin/python benchmarks/run.py
