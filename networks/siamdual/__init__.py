"""The dual-branch Siamese tracker with dynamic weights (Han, Wang and Fang)."""
