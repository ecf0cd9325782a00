"""In the process that the user started: it drives the workers, holds them to their limits, and stores the cells."""
