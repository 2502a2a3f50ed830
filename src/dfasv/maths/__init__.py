"""Arrays in, arrays out. Shapes: T frames, D dimensions, G Gaussians, C selected, S speakers."""
