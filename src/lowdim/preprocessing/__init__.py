"""From a table's numbers to the rows that a method embeds. No reader is imported."""
