"""A real Dovecot on loopback, with one user whose mail is a Maildir. It runs as any user."""

import contextlib
import grp
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from email.message import EmailMessage
from pathlib import Path

USER, PASSWORD = "ada@example.org", 'pä$$ "word" \\ 12'

CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
auth_failure_delay = 0
default_internal_user = {internal}
default_internal_group = {internal_group}
default_login_user = {login}
first_valid_uid = 1
first_valid_gid = 0
mail_location = maildir:{root}/mail
mail_fsync = never
mail_max_userip_connections = 100
passdb {{
  driver = passwd-file
  args = {root}/users
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/mail
}}
namespace inbox {{
  inbox = yes
  mailbox "Sent Items" {{
    special_use = \\Sent
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def letter(subject, body="Hello.", sender="Bob <bob@example.org>", **headers):
    message = EmailMessage()
    usual = {"From": sender, "To": USER, "Subject": subject, "Date": "Mon, 4 Jan 2027 07:00 +0000"}
    for name, value in (usual | headers).items():
        message[name] = value
    message.set_content(body)
    return message


class Dovecot(contextlib.AbstractContextManager):
    def __enter__(self):
        # Not in pytest's folder: other users cannot enter that, and a socket's path must be short.
        self.root = Path(tempfile.mkdtemp(prefix="dovecot-", dir="/tmp"))
        self.root.chmod(0o755)
        self.certificate = self.root / "cert.pem"
        self._numbers = itertools.count(1)
        is_root = os.getuid() == 0
        self._owner = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            self.port, self.tls_port = a.getsockname()[1], b.getsockname()[1]
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        names = "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:imap.example"
        files = "-keyout key.pem -out cert.pem"
        subprocess.run(
            f"{make} {names} {files}".split(), cwd=self.root, check=True, capture_output=True
        )
        (self.root / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        self._folder("")
        name, uid, gid = self._owner.pw_name, self._owner.pw_uid, self._owner.pw_gid
        config = CONFIG.format(
            **vars(self),
            internal="dovecot" if is_root else name,
            internal_group="dovecot" if is_root else grp.getgrgid(gid).gr_name,
            login="dovenull" if is_root else name,
            uid=uid,
            gid=gid,
        )
        (self.root / "dovecot.conf").write_text(config)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def settings(self):
        return {"host": "127.0.0.1", "port": self.port, "user": USER, "password": PASSWORD}

    def start(self):
        self._process = subprocess.Popen(
            ["/usr/sbin/dovecot", "-F", "-c", self.root / "dovecot.conf"]
        )
        while self._process.poll() is None:
            with (
                contextlib.suppress(OSError),
                socket.create_connection(("127.0.0.1", self.port)) as peer,
            ):
                if peer.recv(100).startswith(b"* OK [CAPABILITY"):
                    return
            time.sleep(0.02)
        raise RuntimeError("Dovecot did not start")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def deliver(self, message, flags="", folder=""):
        """Flags are Maildir's: S for seen, F for flagged. Messages get their UIDs in this order."""
        path = (
            self._folder(folder) / "cur" / f"{1_700_000_000 + next(self._numbers)}.test:2,{flags}"
        )
        path.write_bytes(bytes(message))
        return path

    def files(self):
        """Each message's name, which holds its folder and its flags."""
        return sorted(map(str, (self.root / "mail").rglob("*.test*")))

    def _folder(self, name):
        folder = self.root / "mail" / (name and f".{name}")
        for path in (
            [] if folder.exists() else [folder, *(folder / each for each in ("cur", "new", "tmp"))]
        ):
            path.mkdir()
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)
        return folder
