"""Finds the user frames that a sample's recorded chain lacks."""
