"""Postfix, spamass-milter and Dovecot on loopback, set up by the blocks of docs/postfix.md.

Their files are in a folder of their own, and mail has no way out.
"""

import contextlib
import imaplib
import os
import pwd
import re
import shlex
import shutil
import smtplib
import socket
import subprocess
from pathlib import Path

from tests.kafka.broker import free_ports
from tests.kafka.processes import TIMEOUT, wait_for

GUIDE = (Path(__file__).parents[2] / "docs/postfix.md").read_text()
BLOCKS = re.findall(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S)
PROGRAMS = ("spamc", "spamass-milter", "postfix", "postconf", "dovecot", "sievec")

# What the guide takes for granted: a Postfix that delivers through Dovecot.
MAIN_CF = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/postfix.log
maillog_file_prefixes = {root}
myhostname = mx.example.org
mydestination =
alias_maps =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_transport = lmtp:unix:{root}/run/lmtp
"""
MASTER_CF = """
127.0.0.1:{smtp} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
error unix - - n - - error
lmtp unix - - n - - lmtp
postlog unix-dgram n - n - 1 postlogd
"""
DOVECOT_CONF = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={root}/home
}}
service imap-login {{
  inet_listener imap {{
    port = {imap}
  }}
}}
!include conf.d/*.conf
"""


def commands(program):
    """The guide's lines that run this program."""
    found = [line for block in BLOCKS for line in block.splitlines() if line.startswith(program)]
    assert found, program
    return found


class MailSystem:
    def __init__(self, stack, root, spamd_port):
        self._stack, self._root, self._spamd_port = stack, root, spamd_port
        self._smtp, self._imap = free_ports(2)
        self._write_files()
        self._run("chmod", "postconf", "sievec")
        self._start()
        self.imap = stack.enter_context(imaplib.IMAP4("127.0.0.1", self._imap, TIMEOUT))
        self.imap.login("kim@example.org", "secret")
        for folder in ("Junk", "Trash"):
            self.imap.create(folder)

    def deliver(self, mail):
        """Returns once it is in a mailbox."""
        before = self.log.count("status=")
        with smtplib.SMTP("127.0.0.1", self._smtp, "client.example.org", TIMEOUT) as client:
            client.sendmail("sam@example.org", "kim@example.org", mail.replace(b"\n", b"\r\n"))
        wait_for(lambda: self.log.count("status=") > before, "the delivery")
        assert self.log.count("status=sent") > before, self.log

    def mails(self, folder):
        count = int(self.imap.select(folder)[1][0])
        return [self.imap.fetch(str(n + 1), "(BODY.PEEK[])")[1][0][1] for n in range(count)]

    def move_last(self, source, target):
        self.imap.select(source)
        assert self.imap.uid("MOVE", "*", target)[0] == "OK"
        self.imap.noop()  # the scripts have run by the time that this is answered

    @property
    def log(self):
        return "".join(path.read_text(errors="replace") for path in self._root.glob("*.log"))

    def _here(self, text):
        return text.replace("7830", str(self._spamd_port)).replace("/etc/", f"{self._root}/etc/")

    def _write(self, name, text):
        path = Path(self._here(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (0, 0))  # Postfix waits for a file that has only just changed

    def _write_files(self):
        root, user = self._root, pwd.getpwnam("nobody")
        root.chmod(0o755)
        (root / "queue/spamass").mkdir(parents=True)
        (root / "home").mkdir()
        shutil.chown(root / "home", user.pw_uid)
        values = {"root": root, "user": user, "smtp": self._smtp, "imap": self._imap}
        self._write("/etc/postfix/main.cf", MAIN_CF.format(**values))
        self._write("/etc/postfix/master.cf", MASTER_CF.format(**values))
        self._write("/etc/dovecot/dovecot.conf", DOVECOT_CONF.format(**values))
        for block in BLOCKS:
            if named := re.search(r"^# (/etc/\S+)$", block, re.M):
                self._write(named[1], self._here(block))

    def _run(self, *programs):
        own = {"postconf": "-c /etc/postfix", "sievec": "-c /etc/dovecot/dovecot.conf"}
        for program in programs:
            for line in commands(program):
                line = line.replace(program, f"{program} {own.get(program, '')}", 1)
                subprocess.run(shlex.split(self._here(line)), check=True, timeout=TIMEOUT)

    def _start(self):
        root, milter = self._root, self._root / "queue/spamass/spamass.sock"
        # Debian's start script does the same, and gives the socket to Postfix.
        script = f". /etc/default/spamass-milter; exec spamass-milter -p {milter} $OPTIONS"
        self._stack.callback(self._spawn("sh", "-c", script).kill)  # it is slow to obey SIGTERM
        self._stack.callback(self._spawn("dovecot", "-Fc", "/etc/dovecot/dovecot.conf").terminate)
        postfix = ["postfix", "-c", f"{root}/etc/postfix"]
        subprocess.run([*postfix, "start"], check=True, timeout=TIMEOUT)
        self._stack.callback(subprocess.run, [*postfix, "abort"], timeout=TIMEOUT)
        wait_for(milter.exists, "the milter")
        shutil.chown(milter, "postfix")
        wait_for(self._imap_listens, "Dovecot")

    def _spawn(self, *command):
        return self._stack.enter_context(subprocess.Popen(list(map(self._here, command))))

    def _imap_listens(self):
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", self._imap)),
        ):
            return True
