"""INT8: calibration samples, activation ranges, Q/DQ placement and sensitivity."""
