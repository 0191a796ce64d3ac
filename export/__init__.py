"""From a PyTorch network to a verified bundle."""
