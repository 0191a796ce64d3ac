"""Model-made labels: DETR finds objects, and SAM 2.1 outlines them."""
