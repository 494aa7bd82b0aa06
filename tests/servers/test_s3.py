"""Backups to a real SeaweedFS, which checks signatures."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest
from obstore.store import S3Store

from foundation.backup import copies, streams
from foundation.backup.restic import target as restic_target
from tests.support.backups import new_key, unpack
from tests.support.s3_proxy import DOMAIN, strict_proxy
from tests.support.system import free_port, need, serving, wait_until
from tests.support.user import files_holding, snapshot

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("s3")]

KEYS = {"S3_ID": "dummy-key-id", "S3_KEY": "dummy-secret-words"}


def send(method, url):
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", ":".join(KEYS.values())]
    argv = [need("curl"), "-sf", "--noproxy", "*", "-X", method, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    return subprocess.run([*argv, *signed, url], capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def endpoint():
    folder, port = Path(tempfile.mkdtemp(prefix="fdn-s3-")), free_port()
    identity = {
        "name": "me",
        "credentials": [{"accessKey": KEYS["S3_ID"], "secretKey": KEYS["S3_KEY"]}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [
        f"-{part}.{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("port", "port.grpc")
    ]
    argv = [
        need("weed"),
        "-logtostderr",
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        *ports,
        "-master.telemetry=false",
    ]
    argv += [
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
        "-s3",
        f"-s3.domainName={DOMAIN}",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
    ]
    with serving([*argv, "-s3.port.iceberg=0", "-s3.config=s3.json"], port, folder):
        wait_until(lambda: send("PUT", f"http://127.0.0.1:{port}/backups").returncode == 0, pause=0.2)
        yield f"http://127.0.0.1:{port}"
    shutil.rmtree(folder, ignore_errors=True)


def add_store(user, name, endpoint, place, *options):
    secrets = ("--secret", "access_key_id=env:S3_ID", "--secret", "secret_access_key=env:S3_KEY")
    user.ok(
        "profile",
        "add",
        name,
        "--provider",
        "s3",
        "--account",
        "backups",
        "--set",
        f"endpoint_url={endpoint}",
        *secrets,
        *options,
        "--yes",
    )
    user.ok("backup", "target", "add", name, place, "--profile", name, "--keep-last", 2, "--keep-months", 0, "--yes")


@pytest.fixture
def bucket(user, endpoint, monkeypatch):
    """The root has the targets `cloud` and `disk`. This is the test's own way into the first."""
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    user.ok("backup", "init", "--key", new_key(user.home / "recovery.key"), "--yes")
    add_store(user, "cloud", endpoint, f"s3://backups/{(prefix := uuid.uuid4().hex)}")
    user.ok("backup", "target", "add", "disk", "disk", "--yes")
    keys = {"access_key_id": KEYS["S3_ID"], "secret_access_key": KEYS["S3_KEY"]}
    return S3Store(
        "backups", prefix=prefix, endpoint=endpoint, region="us-east-1", client_options={"allow_http": True}, **keys
    )


def test_a_root_goes_to_the_store_in_parts_and_comes_back_on_an_empty_machine(
    user, bucket, endpoint, tmp_path, monkeypatch
):
    user.ok("project", "add", "shop", "--yes")
    user.write(user.root / "shop/large", os.urandom(20_000_000))
    stray = {
        "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:9",
        "AWS_SESSION_TOKEN": "another-accounts",
        "AWS_ACCESS_KEY_ID": "x",
    }
    user.ok("profile", "verify", "cloud", env=stray)
    file = user.ok("backup", "create", env=stray)["data"]["copies"][0]["file"]
    assert user.ok("status")["data"]["backup"]["three_copies_one_off_site"]
    before, key = snapshot(user.root), user.home / "recovery.key"
    (tmp_path / "got").write_bytes(bucket.get(file).bytes())
    assert snapshot(unpack(tmp_path / "got", key, tmp_path / "out") / "shop") == snapshot(user.root / "shop")
    assert not files_holding(KEYS["S3_KEY"], user.home)
    user.move_in(tmp_path / "b")

    variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEYS["S3_ID"]}
    user.ok(
        "restore",
        f"s3://backups/{bucket.prefix}",
        "--key",
        key,
        "--secret",
        "secret_access_key=env:S3_KEY",
        "--yes",
        env=variables,
    )

    assert snapshot(user.root) == before
    assert not files_holding(KEYS["S3_KEY"], user.home)


def test_a_declared_bucket_gives_a_lost_project_back_with_no_options(user, bucket):
    user.ok("project", "add", "shop", "--yes")
    user.ok("backup", "create")
    (user.root / "shop").rename(user.home / "lost")
    user.ok("backup", "create")
    user.ok("restore", f"s3://backups/{bucket.prefix}", "--yes")
    assert snapshot(user.root / "shop") == snapshot(user.home / "lost")


def test_objects_are_pruned_and_repaired_in_both_directions(user, bucket):
    files = []
    for night in range(3):
        user.write(user.root / "notes.txt", "x" * night)
        files.append(user.ok("backup", "create")["data"]["copies"][0]["file"])
    assert sorted(one["path"] for one in bucket.list().collect() if one["path"].endswith(".age")) == files[1:]
    whole = bytes(bucket.get(files[1]).bytes())
    bucket.put(files[1], whole[:-1000])
    (user.home / "disk" / files[2]).unlink()

    copies = user.ok("backup", "verify")["data"]["copies"]

    assert [one["target"] for one in copies if one["status"] == "repaired"] == ["cloud", "disk"]
    assert bytes(bucket.get(files[1]).bytes()) == whole
    assert (user.home / "disk" / files[2]).read_bytes() == bytes(bucket.get(files[2]).bytes())


def test_wrong_keys_and_a_store_that_never_answers_fail_clearly_and_spare_the_others(user, bucket, monkeypatch):
    monkeypatch.setattr(copies, "ANSWER_WAIT", 3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        add_store(user, "silent", f"http://127.0.0.1:{silent.getsockname()[1]}", "s3://backups/x")
        reply = user.run("backup", "create", env={"S3_KEY": "the-wrong-words"})
    assert {one["target"]: one.get("error", {}).get("code") for one in reply["data"]["copies"]} == {
        "disk": None,
        "cloud": "unreachable",
        "silent": "timeout",
    }
    assert "SignatureDoesNotMatch" in reply.complaint
    assert "the-wrong-words" not in reply.out


@pytest.fixture
def strict(user, endpoint, monkeypatch):
    """The root's one target takes only virtual-hosted addresses, and a snapshot goes to it in three parts."""
    with strict_proxy(endpoint) as proxy:
        for name, value in (KEYS | {"HTTP_PROXY": proxy.url}).items():
            monkeypatch.setenv(name, value)
        proxy.prefix = f"{uuid.uuid4().hex}/my-备份"
        proxy.place = f"s3://backups/{proxy.prefix}"
        user.ok("backup", "init", "--key", new_key(user.home / "recovery.key"), "--yes")
        add_store(user, "cloud", f"http://{DOMAIN}", proxy.place, "--set", "addressing_style=virtual")
        user.write(user.root / "large", os.urandom(20_000_000))
        yield proxy


def list_uploads(strict):
    answer = send("GET", f"http://{strict.store}/backups?uploads=")
    assert "ListMultipartUploadsResult" in answer.stdout
    return [key for key in re.findall("<Key>(.*?)</Key>", answer.stdout) if key.startswith(strict.prefix[:32])]


def test_a_store_that_refuses_path_style_is_verified_written_pruned_drilled_and_restored(user, strict, tmp_path):
    user.ok("profile", "verify", "cloud")
    for night in range(3):
        user.write(user.root / "notes.txt", "x" * night)
        pruned = user.ok("backup", "create")["data"]["copies"][0]["pruned"]
    assert len(pruned) == 1
    assert len(user.ok("backup", "list")["data"]) == 2
    user.ok("restore", strict.place, "--drill")
    before, key = snapshot(user.root), user.home / "recovery.key"
    user.move_in(tmp_path / "b")
    restore = ["restore", strict.place, "--key", key, "--endpoint-url", f"http://{DOMAIN}", "--yes"]
    restore += ["--secret", "access_key_id=env:S3_ID", "--secret", "secret_access_key=env:S3_KEY"]

    assert "--addressing-style virtual" in user.run(*restore).complaint
    user.ok(*restore, "--addressing-style", "virtual")

    assert snapshot(user.root) == before


def test_restic_reaches_a_store_by_virtual_hosted_addresses_with_its_profiles_keys_alone(user, strict, monkeypatch):
    strict.takes_any_request = True  # Over plain HTTP, restic signs a request's body in chunks.
    place = f"restic:s3:http://{DOMAIN}/backups/{uuid.uuid4().hex}"
    stray = {"AWS_ACCESS_KEY_ID": "x", "AWS_SECRET_ACCESS_KEY": "y", "AWS_SESSION_TOKEN": "another-accounts"}
    (user.root / "large").unlink()
    user.ok("backup", "target", "add", "cloud", place, "--profile", "cloud", "--yes", env=stray)
    user.ok("backup", "create", env=stray)
    assert user.ok("status")["data"]["backup"]["off_site"]
    assert {part["name"]: part["status"] for part in user.ok("nightly")["data"]["parts"]}["rehearse"] == "verified"
    monkeypatch.setattr(restic_target, "ANSWER_WAIT", 3)
    refusal = user.run("backup", "create", env={"S3_KEY": "the-wrong-words"}).complaint
    assert re.search("signature|Access Denied", refusal)  # The words differ with restic's version.


def test_an_older_copy_of_the_provider_still_passes_the_style_on(user, strict):
    older = """
        settings: {endpoint_url: "", region: ""}
        set: {S3_ENDPOINT_URL: "{{ settings.endpoint_url }}", S3_REGION: "{{ settings.region }}"}
        clear: [S3_SESSION_TOKEN]
        read_back: {run: ["{{ python }}", -P, -m, foundation.workspace.s3, "{{ account }}"]}
    """
    user.write(user.control / "providers/s3.yaml", older.rstrip())
    user.ok("profile", "verify", "cloud")


@pytest.mark.parametrize("refused", ["partNumber=2", "partNumber=3", "POST uploadId"])
def test_an_upload_that_the_store_refuses_is_aborted(user, strict, refused):
    strict.refused = refused
    assert "AccessDenied" in user.run("backup", "create").complaint
    assert list_uploads(strict) == []


def test_an_upload_that_stalls_is_aborted(user, strict, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.5)
    strict.takes_parts.clear()
    assert user.run("backup", "create").ending == (1, "failed", "timeout")
    assert strict.has_part.is_set()
    assert list_uploads(strict) == []


@pytest.mark.parametrize("request_to_end", [signal.SIGINT, signal.SIGTERM])
def test_an_upload_is_aborted_when_the_backup_is_told_to_end(user, strict, request_to_end):
    strict.takes_parts.clear()
    child = user.spawn("backup", "create")
    assert strict.has_part.wait(60)
    assert len(list_uploads(strict)) == 1
    child.kill(request_to_end)
    child.read()
    assert child.wait() != 0
    assert list_uploads(strict) == []


def test_the_next_backup_aborts_what_a_killed_one_left_and_no_other_devices_upload(user, strict):
    strict.takes_parts.clear()
    killed = user.start("backup", "create")
    assert strict.has_part.wait(60)
    killed.kill()
    user.finish(killed)
    strict.takes_parts.set()
    foreign = f"{strict.prefix}/20260101T000000000Z-aaaabbbb.tar.age"
    assert send("POST", f"http://{strict.store}/backups/{quote(foreign)}?uploads=").returncode == 0
    assert len(list_uploads(strict)) == 2

    user.ok("backup", "create")

    assert list_uploads(strict) == [foreign]


def test_keys_that_may_not_list_uploads_still_back_up(user, strict):
    strict.refused = "&uploads"
    assert user.ok("backup", "create")["status"] == "verified"


def test_a_restic_repository_in_a_bucket_is_opened_with_its_profile_or_with_the_given_keys(
    user, bucket, endpoint, tmp_path
):
    need("restic")
    place, key = f"restic:s3:{endpoint}/backups/{bucket.prefix}-restic", user.home / "recovery.key"
    user.ok("backup", "target", "add", "vault", place, "--profile", "cloud", "--yes")
    user.ok("backup", "create")
    user.ok("restore", place, "--yes")
    before = snapshot(user.root)
    user.move_in(tmp_path / "b")
    secrets = ("--secret", "access_key_id=env:S3_ID", "--secret", "secret_access_key=env:S3_KEY")
    user.ok("restore", place, "--key", key, *secrets, "--yes")
    assert snapshot(user.root) == before
