"""The main screen's panes. Each draws from a frame and nothing else."""
