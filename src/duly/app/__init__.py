"""The object that a program embeds, and the assembly of a node from its roles."""
