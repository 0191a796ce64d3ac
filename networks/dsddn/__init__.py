"""DSDDN, the dynamic sampling dual deformable network (Song et al., 2024)."""
