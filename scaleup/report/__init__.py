"""Tables, plots, the HTML page and comparisons. They know the records, never the harness."""
