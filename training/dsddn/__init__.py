"""Training of DSDDN and its gate."""
