"""The terminal browser. Importing it loads Textual, so only the commands that open it do."""
