"""A small shop: orders come in over HTTP, and jobs do the slow parts."""
