"""Turns values into JSON and back, and into keys."""
