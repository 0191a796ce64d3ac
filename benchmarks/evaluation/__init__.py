"""Accuracy on annotated data: metrics, reports, submission files and ablations."""
