"""The metrics and the calibration of scored systems, and the report."""
