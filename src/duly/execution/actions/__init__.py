"""The actions, one file or folder each."""
