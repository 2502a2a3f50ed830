"""Running an experiment: options, stamps, jobs, progress and the stage helper."""
