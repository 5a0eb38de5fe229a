"""Input checks, kernels, threads, progress and errors: what every stage stands on."""
