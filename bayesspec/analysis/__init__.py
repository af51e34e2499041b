"""What asks one posterior: each question is written once, for every solver."""
