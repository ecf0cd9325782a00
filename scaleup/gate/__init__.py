"""Is the new code slower, less accurate or hungrier than the old? One judgement, for every kind of input."""
