"""Work that aioqueue and its peers all do."""
