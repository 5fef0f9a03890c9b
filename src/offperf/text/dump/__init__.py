"""`-D`: every record, as bytes and decoded."""
