"""What solves one model many times: sensitivity, updates and `for_each`."""
