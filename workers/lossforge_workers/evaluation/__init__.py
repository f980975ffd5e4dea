"""A model's predictions set beside the labels: reports, comparisons and drift."""
