"""Ways of fitting a line: the protocol, the catalogue, and one small file for each library."""
