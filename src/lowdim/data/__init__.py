"""The input stage: checked, deduplicated and rescaled points, and their metrics."""
