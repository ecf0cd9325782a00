"""In a worker process: a contestant that times one backend, or the referee that makes and checks the data."""
