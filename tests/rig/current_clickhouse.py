"""A current ClickHouse. No registry has its server, so this is the same engine embedded: chdb.

It is one shard, and has one user. Its HTTP interface is chdb_server.js, not ClickHouse's own.
"""
import http.client
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from clickhouse import Database
from downloads import CACHE

PACKAGE = "chdb@3.4.0"
# Nothing listens: a replica with this process's own port is the process itself.
CONFIG = """<clickhouse>
    <tcp_port>9000</tcp_port>
    <remote_servers>{cluster}</remote_servers>
    <users_config>{path}</users_config>
    <profiles><default/></profiles> <quotas><default/></quotas>
    <users><default><password/><profile>default</profile><quota>default</quota>
        {grants}</default></users>
</clickhouse>"""
CLUSTER = ("<cachemon><shard><replica><host>127.0.0.1</host><port>9000</port></replica></shard>"
           "</cachemon>")


def fetch_modules():
    folder = CACHE / PACKAGE
    if not shutil.which("node") or not shutil.which("npm"):
        pytest.skip(f"node and npm are needed for {PACKAGE}")
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder,
                        PACKAGE], check=True)
        (folder / "done").touch()
    return folder / "node_modules"


class Embedded(Database):
    def __init__(self, folder):
        self.folder, self.modules, self.process = folder, fetch_modules(), None

    def start(self, grants=None, has_cluster=True):
        """On the same data each time. With `grants`, the user has no other rights."""
        self.stop()
        config = self.folder / "config.xml"
        listed = "".join(f"<query>{grant}</query>" for grant in grants or [])
        config.write_text(CONFIG.format(path=config, cluster=CLUSTER if has_cluster else "",
                                        grants=listed and f"<grants>{listed}</grants>"))
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_name("chdb_server.js"), self.folder / "data", config],
            env={**os.environ, "NODE_PATH": str(self.modules)}, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        self.url = f"http://127.0.0.1:{self.port}"

    def stop(self):
        if self.process:
            self.process.communicate(timeout=60)
        self.process = None

    def on_each(self, statements, settings=""):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request("POST", "/?" + settings, statements.encode())
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        assert reply.status == 200, text
        return text

    def select(self, sql):
        text = self.on_each(sql, "output_format_json_quote_64bit_integers=0")
        return [json.loads(line) for line in text.split("\n") if line]

    def insert(self, rows):
        self.on_each("INSERT INTO cachemon.samples FORMAT JSONEachRow\n" +
                     "".join(json.dumps(row) + "\n" for row in rows), "insert_distributed_sync=1")
