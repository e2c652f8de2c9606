"""Reading and writing text: encodings, YAML, tables and names."""
