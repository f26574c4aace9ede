"""The processes of `aioqueue run`: one alone, a parent over several, or a reloader."""
