"""One reader for each file format, behind `Source`."""
