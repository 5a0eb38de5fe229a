"""The role of each of a table's columns, by its values and its name, and so what is embedded."""
