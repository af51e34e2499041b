"""Random models, solved end to end and compared with references that share no code with them."""
