"""The stored format of a run. It is read and written here alone."""
