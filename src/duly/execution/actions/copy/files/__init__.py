"""The file formats that `copy` reads and writes, and the places where files lie."""
