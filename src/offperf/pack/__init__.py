"""Puts a recording and every file that names its code into one archive."""
