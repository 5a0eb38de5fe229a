"""lowdim beside its peers: time, memory and quality. Run it with `make bench`."""
