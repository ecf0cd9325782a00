"""Measuring: problems and their exact answers, workers under limits, and the sweep."""
