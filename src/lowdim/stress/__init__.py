"""Maps that minimise the misfit between their distances and the data's."""
