"""Running many specs: find them, solve them on an executor, and write their results whole."""
