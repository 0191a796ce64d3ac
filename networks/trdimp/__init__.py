"""TrDiMP and TrSiam (Wang, Zhou, Wang and Li, CVPR 2021), which share one network."""
