"""From data to sums, from sums to coefficients, and from those to statistics."""
