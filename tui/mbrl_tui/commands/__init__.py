"""One file a subcommand. Each imports what it needs only when it runs."""
