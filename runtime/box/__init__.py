"""The pipeline of the trackers that follow a given box: TrDiMP, TrSiam and the dual-branch Siamese tracker."""
