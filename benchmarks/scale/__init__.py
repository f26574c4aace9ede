"""Whether order, fairness and progress hold up as a backlog grows."""
