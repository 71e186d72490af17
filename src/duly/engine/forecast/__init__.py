"""Playing the real rules forward, on a copy of the store and a virtual clock."""
