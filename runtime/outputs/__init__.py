"""What `edgetrack run` makes of results: text files, annotated video and a window."""
