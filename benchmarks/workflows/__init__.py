"""Durable steps, signals, children and graphs."""
