"""The timed jobs that run.py puts side by side with their peers."""
