"""Drawing in character cells, for the app and the commands alike."""
