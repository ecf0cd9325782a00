"""Tables in files. Arrow reads them; this decides on the header, on the features, and on what is ambiguous."""
