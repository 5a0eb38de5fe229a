"""From a table's cells to the rows that a method embeds. No reader is imported."""
