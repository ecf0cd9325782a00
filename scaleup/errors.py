"""The errors and warnings that users see."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message is one line, with the cause and the remedy."""


class RankWarning(UserWarning):
    """Some columns are linear combinations of others, so the data does not determine their coefficients."""
