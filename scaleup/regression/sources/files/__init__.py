"""Tables in files. Arrow reads them; this decides which row is the header, which columns are meant, and what is unclear."""
