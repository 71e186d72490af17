"""What runs in the processes that a worker starts. A warm child needs nothing but the standard library."""
