"""The estimators, each a short recipe over the stages below."""
