"""Keys: the columns by which the rows of a file of labels are joined to those of a table."""
