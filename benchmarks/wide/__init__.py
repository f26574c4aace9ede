"""Work beyond the comparison, mostly for aioqueue alone."""
