"""DSDDN's pipeline: everything between a frame and a result that is not a graph."""
