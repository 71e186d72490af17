"""The built-in data actions. They run in a child process, which enters through `dispatch`."""
