import copy
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from stepstones.analysis.page import drawing
from stepstones.commands.cli import main
from stepstones.config.composer import GROUPS, Composer
from stepstones.registry import OURS, registry
from stepstones.runs.preparation import new_loop, settings_from

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")
gc.set_threshold(50_000)


def _numba_variables():
    return {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}


_NUMBA_VARIABLES = _numba_variables()


def pytest_collection_finish():
    gc.freeze()  # What has been imported is never garbage, and is slow to search.


@pytest.fixture(autouse=True)
def _figures_are_built_and_not_painted(request, monkeypatch):
    """Painting is most of a report's time, so it is left to the tests marked `paints`."""
    if not request.node.get_closest_marker("paints"):
        blank = drawing._Drawn({"png": b"", "pdf": b""}, {"inches": 1})
        monkeypatch.setattr(drawing, "_saved", lambda figure: blank)
        monkeypatch.setattr(drawing, "_FEWEST_FOR_A_CORE", 10**6)


@pytest.fixture(autouse=True)
def _registrations_end_with_the_test(monkeypatch):
    entries = registry().entries
    for kind, own in entries.items():
        monkeypatch.setitem(entries, kind, dict(own))


@pytest.fixture(scope="session", autouse=True)
def _hydra_composes_each_choice_of_our_files_once():
    """Composing takes a tenth of a second, which is half of many a test."""
    compose, composed = Composer.compose, {}

    def compose_once(self, overrides, name=None):
        ours = {  # A test may have registered one of our names as its own.
            f"{group}={option}"
            for group in GROUPS
            for option, entry in registry().options(group).items()
            if entry.package == OURS
        }
        if self.config_dir or not ours.issuperset(overrides):
            return compose(self, overrides, name)
        key = (name or self.config_name, *overrides)
        if key not in composed:
            composed[key] = compose(self, overrides, name)
        config = copy.deepcopy(composed[key])
        config.hydra.runtime.cwd = str(Path.cwd())
        return config

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Composer, "compose", compose_once)
        yield


@pytest.fixture(scope="session")
def settings_for():
    """Resolved settings, from the arguments of `stepstones.run`."""
    composer = Composer()
    return lambda **chosen: settings_from(composer.config_from_python(chosen))


@pytest.fixture(scope="session")
def searched(settings_for):
    """A search in memory, after some generations."""

    def search_for(steps, **chosen):
        search = new_loop(settings_for(**chosen))
        for _ in range(steps):
            search.step()
        return search

    return search_for


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder: (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return call


class _Forked(subprocess.Popen):
    """A command that the fork server started, and that acts as a child of this process would."""

    def __init__(self, server, request):
        super().__init__(["true"], text=True)
        super().wait()
        reading, writing = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        socket.send_fds(server, [json.dumps(request).encode()], writing)
        for end in writing:
            os.close(end)
        self.stdout, self.stderr = map(os.fdopen, reading[:2])
        self._status = os.fdopen(reading[2], "rb", buffering=0)
        self.args, self.returncode = request["arguments"], None
        self.pid = int(self._status.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._status], [], [], timeout)[0]:
            with self._status:
                self.returncode = int(self._status.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


@pytest.fixture(scope="session")
def _fork_server():
    """A socket to a process that has done the imports, which are most of a short command's time."""
    if sys.platform != "linux":  # Elsewhere, a fork is not safe.
        yield None
        return
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    script = Path(__file__).with_name("fork_server.py")
    with subprocess.Popen([sys.executable, script], stdin=theirs, stdout=subprocess.DEVNULL), ours:
        theirs.close()
        yield ours


@pytest.fixture
def spawn(tmp_path, _fork_server):
    """Start the command line in a process group of its own, with `tmp_path` importable.

    The process is forked from a warm one. It is a new interpreter with `fresh=True`, with any
    option of `Popen`, or if the test has set a variable that numba reads as it is imported.
    """
    processes = []
    # A script's background job ignores SIGINT, and would pass that on to these.
    on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments, fresh=False, **options):
        arguments, variables = list(map(str, arguments)), os.environ | {"PYTHONPATH": str(tmp_path)}
        if fresh or options or not _fork_server or _numba_variables() != _NUMBA_VARIABLES:
            process = subprocess.Popen(
                [sys.executable, "-m", "stepstones", *arguments],
                cwd=tmp_path,
                env=variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                **options,
            )
        else:
            request = {"arguments": arguments, "folder": str(tmp_path), "variables": variables}
            process = _Forked(_fork_server, request)
        processes.append(process)
        return process

    yield start
    signal.signal(signal.SIGINT, on_interrupt)
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def install(tmp_path):
    """Make a module a package with a plugin entry point, for processes from `spawn`."""

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        metadata = tmp_path / f"{name}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        entry = f"[stepstones.plugins]\n{name} = {name}:register\n"
        (metadata / "entry_points.txt").write_text(entry)

    return write
