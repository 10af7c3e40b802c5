"""A real Prometheus on loopback."""
import contextlib
import json
import subprocess
import urllib.parse

from programs import tool
from protocol import SOURCE
from scraping import fetch, free_port
from waiting import wait_for

RULES = SOURCE / "schema/prometheus/rules.yml"


class Prometheus:
    def __init__(self, folder, *scrape_configs):
        config = folder / "prometheus.yml"
        config.write_text(json.dumps({"global": {"scrape_interval": "500ms"},
                                      "rule_files": [str(RULES)],
                                      "scrape_configs": scrape_configs}))
        self.port = free_port()
        self.process = subprocess.Popen([
            tool("prometheus"), f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address=127.0.0.1:{self.port}", "--log.level=warn"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def is_ready(self):
        assert self.process.poll() is None, "Prometheus has ended"
        with contextlib.suppress(OSError):
            return fetch(self.port, "/-/ready")[0] == 200

    def api(self, path, **parameters):
        wait_for("Prometheus to be ready", self.is_ready)
        status, body = fetch(self.port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def query(self, expression, **parameters):
        """The labels and the value of each series."""
        return [(row["metric"], float(row["value"][1]))
                for row in self.api("query", query=expression, **parameters)["result"]]

    def sum(self, expression):
        return sum(value for _, value in self.query(expression))
