"""The socket's name is deleted, or taken, while the daemon runs."""
import contextlib
import os
import shutil
import socket

from faults import stopped
from waiting import wait_for


@contextlib.contextmanager
def listening_at(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        yield listener


def await_loss(host, earlier):
    """The problem's message, over a connection that was made before the socket was lost."""
    [problem] = wait_for("the problem", lambda: earlier.call("status")["problems"])
    assert problem["kind"] == "socket_lost" and problem["message"] in host.log()
    return problem["message"]


def test_a_deleted_socket_and_its_folder_are_made_again(host):
    host.socket = host.dir / "run/cachemon/socket"
    started = host.start()["started"]
    with host.connect() as earlier:
        for delete in host.socket.unlink, lambda: shutil.rmtree(host.dir / "run"):
            delete()
            wait_for("the socket", host.status_if_up)
            assert host.call("status", uid=4321)["started"] == started
        assert earlier.call("status")["problems"] == []
    assert host.log().count("has been made again") == 2
    assert host.stop() == 0 and not host.socket.exists()
    shutil.rmtree(host.dir / "run")
    host.start()


def test_a_name_that_another_has_taken_is_reported_and_taken_back_later(host):
    host.start()
    with host.connect() as earlier:
        with stopped(host.daemon.pid):
            host.socket.unlink()
            host.socket.write_text("precious")
        assert "is not a socket" in await_loss(host, earlier)
    assert host.socket.read_text() == "precious"
    host.socket.unlink()
    wait_for("the socket", host.status_if_up)
    wait_for("the problem to end", lambda: not host.problems())


def test_another_daemons_socket_is_left_alone_at_exit(host):
    host.start()
    with host.connect() as earlier, listening_at(host.dir / "other"):
        inode = (host.dir / "other").stat().st_ino
        os.rename(host.dir / "other", host.socket)
        assert "another daemon is listening" in await_loss(host, earlier)
        assert host.stop() == 0
        assert host.socket.stat().st_ino == inode


def test_systemds_socket_is_reported_and_not_replaced(host):
    with listening_at(host.socket) as listener:
        activate = f'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&{listener.fileno()}'
        host.start("--socket", host.dir / "unused", wrapper=["bash", "-c", activate, "-"],
                   pass_fds=[listener.fileno()])
        host.settle(after=1)
        with host.connect() as earlier:
            assert earlier.call("status")["problems"] == []
            host.socket.unlink()
            message = await_loss(host, earlier)
        assert "restart cachemon.socket" in message and str(host.socket) in message
        assert not host.socket.exists() and not (host.dir / "unused").exists()


def test_a_socket_in_another_users_folder_is_reported_and_stops_no_start(host):
    host.socket = host.dir / "theirs/socket"
    host.socket.parent.mkdir(0o700)
    shutil.chown(host.socket.parent, 4321)
    host.start()
    with host.connect() as earlier:
        host.socket.unlink()
        assert f"{host.socket} is; restart it" in await_loss(host, earlier)
    assert host.stop() == 0
    host.start()
