"""What backends are asked to do: a task's data, its exact answer, and the score of an answer."""
