"""Imports the libraries once, and forks a `python -m stepstones` for each request of `spawn`.

A request comes over the socket that is its standard input, with three pipes: the command's output,
its errors, and one on which it is told the command's pid and then its exit code.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from importlib import import_module

LIBRARIES = "gymnasium hydra jinja2 joblib matplotlib.figure neat numba pandas scipy.stats"


def serve():
    """Returns only in a forked process, with the request that it is to carry out."""
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (received := socket.recv_fds(requests, 1 << 20, 3))[0]:
        request, (output, errors, status) = json.loads(received[0]), received[1]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            requests.detach()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            if child := os.fork():
                os.close(output), os.close(errors)
                os.write(status, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
                os._exit(0)
            os.setsid()
            os.dup2(output, 1), os.dup2(errors, 2)
            os.write(status, b"%d\n" % os.getpid())
            os.close(output), os.close(errors), os.close(status)
            return request
        os.close(output), os.close(errors), os.close(status)
    sys.exit()


signal.signal(signal.SIGINT, signal.default_int_handler)
for name in [*LIBRARIES.split(), "stepstones.commands.run"]:
    import_module(name)
gc.freeze()
request = serve()
os.chdir(request["folder"])
os.environ.clear()
os.environ.update(request["variables"])
sys.path[0], sys.argv[1:] = request["folder"], request["arguments"]
runpy.run_module("stepstones", run_name="__main__", alter_sys=True)
