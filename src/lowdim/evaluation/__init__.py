"""A map's scores, taken together and put into words."""
