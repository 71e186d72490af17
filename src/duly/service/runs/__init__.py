"""Starting, stopping and reading runs."""
