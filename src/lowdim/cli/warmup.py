"""`lowdim warmup`."""


def warmup() -> None:
    """Compile every kernel now, so that no later run waits for it. Meant for container images."""
    from lowdim.warmup import warm_up

    warm_up()
