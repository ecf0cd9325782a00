"""The sweep, split by who runs the code: `planning` decides, `supervising` drives, `measuring` runs in workers."""
