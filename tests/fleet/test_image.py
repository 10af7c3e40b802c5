"""What the image holds, and its way to a registry. test_pod.py runs it."""
import json
import re
import subprocess

import pytest

from control_plane import free_ports
from products import image, unpack_image
from programs import execute, tool
from runc_pod import fetch
from waiting import wait_for


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image") / "root"
    unpack_image(folder)
    return folder


def test_it_is_small_and_holds_no_package_manager_or_set_id_program(root):
    assert image().stat().st_size < 25e6
    assert execute("find", root, "-perm", "/6000", "-o", "-name", "apt*", "-o", "-name", "dpkg-*",
                   "-o", "!", "-uid", "0").stdout == ""


def test_every_program_finds_its_libraries(root):
    programs = [path for path in root.glob("usr/*bin/*") if not path.is_symlink()]
    assert {"cachemond", "cachectl", "cachemon-ship", "curl"} < {path.name for path in programs}
    for path in programs:
        words = ["-c", ":"] if path.name == "dash" else ["--help"]
        execute("chroot", root, path.name, *words, env={"PATH": "/usr/sbin:/usr/bin"})


def test_each_debian_file_has_its_package_and_licence_on_record(root):
    recorded = execute("dpkg-query", "--admindir", root / "var/lib/dpkg", "-Wf", "${Package}\n")
    packages = recorded.stdout.split()
    owned = {name.rpartition("/")[2] for name in execute("dpkg", "-L", *packages).stdout.split()}
    files = {path.name for path in root.glob("usr/**/*") if path.is_file()}
    assert files - owned == {"cachemond", "cachectl", "cachemon-ship", "licences.md"}
    assert [name for name in packages
            if not (root / "usr/share/doc" / name / "copyright").is_file()] == []


def test_the_manuals_command_pushes_it_to_a_registry(tmp_path):
    port, = free_ports(1)
    (tmp_path / "config.yml").write_text(json.dumps({
        "version": 0.1, "http": {"addr": f"127.0.0.1:{port}"},
        "storage": {"filesystem": {"rootdirectory": str(tmp_path)}}}))
    with subprocess.Popen([tool("docker-registry"), "serve", tmp_path / "config.yml"]) as registry:
        try:
            wait_for("the registry", lambda: fetch(port, "/v2/")[0] == 200)
            name = f"docker://127.0.0.1:{port}/cachemon:test"
            execute(tool("skopeo"), "copy", "--dest-tls-verify=false", f"oci-archive:{image()}",
                    name)
            pushed = json.loads(execute("skopeo", "inspect", "--tls-verify=false", name).stdout)
        finally:
            registry.kill()
    assert re.fullmatch(r"\d+\.\d+\.\d+", pushed["Labels"]["org.opencontainers.image.version"])
