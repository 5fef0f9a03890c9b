"""Stack tables in other tools' formats. Each format is a module with `write(table, file)`."""
