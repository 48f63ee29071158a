"""Makes a real process die, with no chance to clean up, at a chosen moment."""


def dying_at_rename(target, nth=1):
    """Code after which the process is killed just before its nth rename to a path that holds `target`."""
    return f"""
import itertools, os, signal, sys

def die(event, arguments, seen=itertools.count(1)):
    is_it = event == "os.rename" and {target!r} in str(arguments[1]) and "__pycache__" not in str(arguments[1])
    if is_it and next(seen) == {nth}:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
"""
