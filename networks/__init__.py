"""PyTorch definitions of the models, their warm starts and their shipped weights."""
