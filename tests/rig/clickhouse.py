"""Two real ClickHouse shards on loopback, with the tables of schema/clickhouse/."""
import contextlib
import json
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from programs import execute, find_tool
from protocol import SOURCE
from waiting import wait_for

SQL = SOURCE / "schema/clickhouse"
SERVER = find_tool("clickhouse-server")
USER, PASSWORD = "shipper", "it's \"$ecret\" & \\more"

CONFIG = """<yandex>
    <logger><level>warning</level><log>{folder}/log</log></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{http}</http_port> <tcp_port>{tcp}</tcp_port>
    <path>{folder}/data/</path> <timezone>UTC</timezone>
    <mark_cache_size>5368709120</mark_cache_size>
    <remote_servers><cachemon>{shards}</cachemon></remote_servers>
    <profiles><default><background_pool_size>2</background_pool_size></default></profiles>
    <quotas><default/></quotas>
    <users><default><password/>{access}</default>
        <{user}><password><![CDATA[{password}]]></password>{access}</{user}></users>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
ACCESS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"


class Shard:
    def __init__(self, folder, held):
        self.folder, self.process = folder, None
        self.http, self.tcp = (self.reserve_port(held) for _ in range(2))
        self.url = f"http://127.0.0.1:{self.http}"
        folder.mkdir()

    @staticmethod
    def reserve_port(held):
        """Bound but not listening: the server can share it, and no other test is given it."""
        reserved = held.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        return reserved.getsockname()[1]

    def start(self):
        with open(self.folder / "output", "ab") as output:
            self.process = subprocess.Popen(
                [SERVER, f"--config-file={self.folder}/config.xml"], cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def wait(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "output").read_text()
            return not self.client("-q", "SELECT 1", check=False).returncode

        wait_for("ClickHouse to answer", answers)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def client(self, *words, **options):
        return execute("clickhouse-client", "--host", "127.0.0.1", "--port", self.tcp, *words,
                       **options)

    def select(self, sql):
        text = self.client("--output_format_json_quote_64bit_integers=0", "--format=JSONEachRow",
                           "-q", sql).stdout
        return [json.loads(line) for line in text.split("\n") if line]


def script(name):
    return (SQL / f"{name}.sql").read_text()


class Database:
    """What tests ask of any version. A subclass has `url`, select(), insert() and on_each()."""

    def empty(self):
        self.on_each("TRUNCATE TABLE cachemon.samples_local; TRUNCATE TABLE cachemon.shipped_local")

    def forget_shipments(self):
        """So that the shipper sends rows again, which must then replace their first copies."""
        self.on_each("TRUNCATE TABLE cachemon.shipped_local")

    def make_anew(self, tables):
        self.on_each("DROP DATABASE IF EXISTS cachemon;\n" + tables)

    def ask(self, name):
        """Runs one of the queries that are shipped."""
        return self.select(script(name))


class Cluster(Database):
    def __enter__(self):
        if not SERVER or not shutil.which("clickhouse-client") or not shutil.which("curl"):
            pytest.skip("ClickHouse or curl is not installed")
        with contextlib.ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="cachemon-test-")))
            self.shards = [Shard(folder / name, held) for name in "ab"]
            self.configure(self.shards)
            for shard in self.shards:
                held.callback(shard.kill)
                shard.start()
            for shard in self.shards:
                shard.wait()
            self.on_each(script("tables"))
            self.held = held.pop_all()
        self.select, self.url = self.shards[0].select, self.shards[0].url
        return self

    def __exit__(self, *_):
        self.held.close()

    def configure(self, members):
        for shard in self.shards:
            (shard.folder / "config.xml").write_text(CONFIG.format(
                folder=shard.folder, http=shard.http, tcp=shard.tcp, access=ACCESS, user=USER,
                password=PASSWORD, shards="".join(SHARD.format(s.tcp) for s in members)))

    def use_shards(self, count):
        self.configure(self.shards[:count])
        self.on_each("SYSTEM RELOAD CONFIG")

    def on_each(self, statements):
        for shard in self.shards:
            shard.client("--multiquery", input=statements)

    def insert(self, rows):
        self.shards[0].client("--insert_distributed_sync=1", "-q",
                              "INSERT INTO cachemon.samples FORMAT JSONEachRow",
                              input="".join(json.dumps(row) + "\n" for row in rows))
