"""Delivery to a real OpenSSH server, of the test's own, on loopback."""

import getpass
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.cli import wait_until
from tests.target_segment_etl.support import BY_ID, SYNC, A, Pipeline, users

KINDS = ("ed25519", "ecdsa", "rsa")
PHRASE = "open sesame"


def keygen(*args):
    command = [needs.program("ssh-keygen"), *args]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    program, home = needs.program("sshd"), tmp_path_factory.mktemp("sshd")
    if os.getuid() == 0:
        # As root, sshd needs this empty folder, which its service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    for kind in KINDS:
        size = ["-b", "2048"] if kind == "rsa" else []
        keygen("-t", kind, *size, "-N", "", "-f", home / f"host-{kind}")
    keygen("-t", "ed25519", "-N", PHRASE, "-a", "1", "-f", home / "user-ed25519")
    keygen("-t", "rsa", "-b", "2048", "-m", "PKCS8", "-N", "", "-f", home / "user-rsa")
    public = [path.read_text() for path in home.glob("user-*.pub")]
    (home / "authorized").write_text("".join(public))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lines = [
        f"ListenAddress 127.0.0.1:{port}",
        *(f"HostKey {home}/host-{kind}" for kind in KINDS),
        f"AuthorizedKeysFile {home}/authorized",
        "AuthenticationMethods publickey",
        "DisableForwarding yes",
        "ForceCommand internal-sftp",
        "Subsystem sftp internal-sftp",
        "PermitUserRC no",
        "PidFile none",
        "StrictModes no",
    ]
    (home / "config").write_text("\n".join(lines))
    log = home / "log"
    command = [program, "-D", "-f", home / "config", "-E", log]
    with subprocess.Popen(command, env={"HOME": str(home)}) as server:
        try:
            wait_until(lambda: log.exists() and "listening" in log.read_text(), 20)
            yield home, port
        finally:
            server.terminate()


@pytest.fixture
def openssh(cli, feed, sshd):
    def pipeline(**settings):
        home, port = sshd
        sftp = {"host": "127.0.0.1", "port": port, "username": getpass.getuser()}
        sftp |= {"directory": str(feed.inbound), "private_key": str(home / "user-rsa")}
        return Pipeline(cli, feed, {"sftp": sftp | settings})

    return pipeline


def test_sync_works_with_any_one_of_the_servers_keys_pinned(sshd, openssh, feed):
    home, port = sshd
    by_fingerprint = openssh(host_key=keygen("-lf", home / "host-rsa.pub"))
    many = [f"user{number:050}" for number in range(5000)]
    assert by_fingerprint(BY_ID | SYNC, many).kinds == ["replace"]

    by_line = openssh(
        host_key=f"[127.0.0.1]:{port} {(home / 'host-ecdsa.pub').read_text()}",
        private_key=(home / "user-ed25519").read_text(),
        private_key_passphrase=PHRASE,
    )
    assert by_line(BY_ID | SYNC, many[1:]).kinds == ["delta"]
    assert feed.members(A) == set(many[1:])


def test_a_wrong_key_on_either_side_is_refused(sshd, openssh):
    home, _ = sshd
    real = keygen("-lf", home / "host-ed25519.pub").split()[1]
    for settings, words in [
        ({"host_key": (home / "user-rsa.pub").read_text()}, real),
        (
            {"host_key": real, "private_key": str(home / "host-ecdsa")},
            "refused the login",
        ),
        ({"private_key": str(home / "user-ed25519")}, "`sftp.private_key_passphrase`"),
    ]:
        run = openssh(**settings)(BY_ID, users(1), code=1)
        assert words in run.last_words
        assert run.paths == []
