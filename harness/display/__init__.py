"""Events, runs and reports in words, for the terminal and the viewer alike."""
