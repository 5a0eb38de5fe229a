"""The metrics' names, against which callers of pynndescent check their own."""

from lowdim.data.metrics import ALIASES, NAMES

named_distances = (*NAMES, *ALIASES)
