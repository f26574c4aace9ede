"""Claims jobs, runs them and settles them."""
