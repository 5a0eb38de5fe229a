"""The forms that points take: features, a callable's rows, or precomputed distances."""
