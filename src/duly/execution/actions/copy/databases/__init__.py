"""What is particular to each kind of database that `copy` reads or writes."""
