"""The built-in worlds, and `load_world`, which turns what a user typed into a World."""
