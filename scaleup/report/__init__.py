"""Tables, plots and the HTML page. They know the records, never the harness."""
