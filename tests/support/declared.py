from duly.execution.program import DeclaredTask, Program

IN_THREAD = {"python": "nowhere:job", "isolation": "thread", "registered": True}


def program_with(function):
    """A program that declares the function as the task `job`, in a thread."""
    return Program({"job": DeclaredTask(function, "nowhere:job", "thread")})
