"""The forms that edit a definition: their fields, and how those are read from its YAML and written into it."""
