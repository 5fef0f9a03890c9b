"""Queries on a resolved profile. They return data and print nothing."""
