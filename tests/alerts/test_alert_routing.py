"""HARNESS_ALERTS_TO, with the real Alertmanager and receivers on loopback."""

import base64
import email
import email.policy
import os
import socketserver
import ssl
import subprocess
from datetime import UTC, datetime

import httpx
import pytest
import yaml
from quickened import Webhook, alertmanager, listening

from support.cli import wait_for
from support.services import binary
from support.shared import ROOT

LOW = "HarnessSuccessRateLow"
LINKS = {f"{name}_url": f"https://{name}.example/?a=1&b=2" for name in ("changes", "dashboard", "traces", "runbook")}
SUMMARY = "<!channel> & co succeeded in 50% of 150 tasks."


def alert(name=LOW, agent="shop", **fields):
    annotations = {"summary": SUMMARY, "description": "Look.", **LINKS}
    return {"labels": {"alertname": name, "agent": agent, "variant": "new"}, "annotations": annotations, **fields}


def send(address, *alerts):
    httpx.post(f"http://{address}/api/v2/alerts", json=alerts, timeout=30).raise_for_status()


def fire_and_resolve(address, received):
    send(address, alert())
    wait_for(lambda: received)
    send(address, alert(endsAt=datetime.now(UTC).isoformat()))
    wait_for(lambda: len(received) > 1)
    return received[:2]


class MailServer(socketserver.ThreadingTCPServer):
    """With `tls` it offers STARTTLS. It would take a password without."""

    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Smtp)
        self.address, self.tls = f"127.0.0.1:{self.server_address[1]}", tls
        self.commands, self.messages = [], []


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.say("220 ready")
        while line := self.rfile.readline().decode().strip():
            self.server.commands.append(line)
            verb = line.split()[0]
            if verb == "STARTTLS":
                self.say("220 go on")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
            elif verb == "DATA":
                self.say("354 go on")
                text = b"".join(iter(lambda: self.rfile.readline() or b".\r\n", b".\r\n"))
                self.server.messages.append(email.message_from_bytes(text, policy=email.policy.default))
                self.say("250 taken")
            else:
                offers = "250-hello\r\n" + "250-STARTTLS\r\n" * bool(self.server.tls) + "250 AUTH PLAIN"
                self.say({"EHLO": offers, "AUTH": "235 welcome", "QUIT": "221 bye"}.get(verb, "250 ok"))

    def say(self, words):
        self.wfile.write(f"{words}\r\n".encode())


def test_a_webhook_gets_the_alert_and_its_end(tmp_path):
    path = "/it's?key=$HOME&b=`id`"
    with listening(Webhook()) as webhook, alertmanager(tmp_path, webhook.url + path) as address:
        fired, resolved = fire_and_resolve(address, webhook.bodies)
    assert (fired["status"], resolved["status"], webhook.paths[0]) == ("firing", "resolved", path)
    assert fired["alerts"][0]["annotations"] == alert()["annotations"]


def test_slack_gets_the_summary_as_text_and_the_links_as_links(tmp_path):
    with listening(Webhook()) as slack, alertmanager(tmp_path, f"slack+{slack.url}/hook") as address:
        fired, resolved = (body["attachments"][0] for body in fire_and_resolve(address, slack.bodies))
    assert (fired["title"], resolved["title"]) == (f"FIRING: {LOW}", f"RESOLVED: {LOW}")
    assert fired["text"].startswith("&lt;!channel&gt; &amp; co succeeded in 50% of 150 tasks.\nLook.\n")
    assert all(f"<{link}|" in fired["text"] for link in LINKS.values())


def test_an_alert_about_no_agent_has_no_link_to_what_changed(tmp_path):
    down = alert("HarnessExporterDown")
    del down["annotations"]["changes_url"]
    with listening(Webhook()) as slack, alertmanager(tmp_path, f"slack+{slack.url}/hook") as address:
        send(address, down)
        wait_for(lambda: slack.bodies)
    assert f"Look.\n<{LINKS['dashboard_url']}|Dashboard>" in slack.bodies[0]["attachments"][0]["text"]


def test_mail_goes_to_each_recipient_as_plain_text(tmp_path):
    with (
        listening(MailServer()) as mail,
        alertmanager(tmp_path, f"smtp://{mail.address}/a@shop.example,b@shop.example") as address,
    ):
        fired, resolved = fire_and_resolve(address, mail.messages)
    assert {"RCPT TO:<a@shop.example>", "RCPT TO:<b@shop.example>"} <= set(mail.commands)
    assert fired["subject"].startswith("[FIRING:1]") and LOW in fired["subject"]
    assert resolved["subject"].startswith("[RESOLVED]")
    assert fired.get_body(["html"]) is None
    assert all(words in fired.get_body(["plain"]).get_content() for words in (SUMMARY, *LINKS.values()))


def test_a_mail_password_needs_no_escaping_and_is_sent_after_starttls(tmp_path):
    request = (
        "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([binary("openssl"), *request.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    password = "p@ss:w/o'rd #$x\\n"
    with listening(MailServer(tls)) as mail:
        destination = f"smtp://bot@shop.example:{password}@{mail.address}/team@shop.example"
        with alertmanager(tmp_path, destination, f"SSL_CERT_FILE={tmp_path / 'cert'}") as address:
            send(address, alert())
            wait_for(lambda: mail.messages)
    login = "AUTH PLAIN " + base64.b64encode(f"\0bot@shop.example\0{password}".encode()).decode()
    assert mail.commands.index("STARTTLS") < mail.commands.index(login)
    assert mail.messages[0]["from"] == "bot@shop.example"


def test_a_mail_password_is_kept_from_a_server_without_tls(tmp_path):
    with (
        listening(MailServer()) as mail,
        alertmanager(tmp_path, f"smtp://bot:secret@{mail.address}/team@shop.example") as address,
    ):
        send(address, alert())
        wait_for(lambda: "QUIT" in mail.commands)
    assert {command.split()[0] for command in mail.commands} == {"EHLO", "QUIT"}


def test_one_incident_is_one_alert_and_no_destination_is_needed(tmp_path):
    dropped = "HarnessSuccessRateDropped"
    muted = [alert(dropped), alert("HarnessSuccessRateLowForHours"), alert("HarnessSilent")]
    heard = [alert(), alert(dropped, "other"), alert("HarnessExporterDown")]

    def active():
        found = httpx.get(f"http://{address}/api/v2/alerts?inhibited=false", timeout=30).json()
        return {frozenset(each["labels"].items()) for each in found}

    with alertmanager(tmp_path, "") as address:
        send(address, *muted)
        assert len(active()) == len(muted)
        send(address, *heard)
        wait_for(lambda: active() == {frozenset(each["labels"].items()) for each in heard})


def configure(destination):
    """Runs start.sh with a program that does nothing, so nothing is sent."""
    command = ["sh", ROOT / "telemetry" / "alertmanager" / "start.sh", "data", "true"]
    return subprocess.run(command, env=os.environ | {"HARNESS_ALERTS_TO": destination}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("destination", "kind", "expected"),
    [
        ("https://hooks.slack.com/services/x", "slack_configs", {"api_url": "https://hooks.slack.com/services/x"}),
        ("smtp://bot:secret@127.0.0.1:465/a@shop.example", "email_configs", {"require_tls": False}),
    ],
)
def test_well_known_addresses_are_recognised_and_the_file_is_private(tmp_path, destination, kind, expected):
    assert configure(destination).returncode == 0
    file = tmp_path / "data" / "alertmanager.yml"
    assert expected.items() <= yaml.safe_load(file.read_text())["receivers"][0][kind][0].items()
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "destination",
    [
        "secret@shop.example",
        "ftp://127.0.0.1/secret",
        "https://",
        "http://127.0.0.1/secret\nreceivers: []",
        "smtp://bot:secret@127.0.0.1/a@shop.example",
        "smtp://bot:secret@127.0.0.1:25/nobody",
        "smtp://secret@127.0.0.1:25/a@shop.example",
    ],
)
def test_a_bad_destination_gets_one_sentence_that_does_not_repeat_it(tmp_path, destination):
    done = configure(destination)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert done.stderr.startswith("HARNESS_ALERTS_TO must be") and "secret" not in done.stderr
    assert not (tmp_path / "data").exists()
