"""The dashboard against the types that Grafana publishes. No Grafana is run."""
import json

import pytest

from downloads import CACHE
from programs import execute, tool
from protocol import SOURCE

VERSION = "13.2.3"
PANEL_TYPES = "stat", "table", "timeseries"


@pytest.fixture(scope="module")
def types():
    folder = CACHE / f"grafana-schema-{VERSION}"
    if not (folder / "package-lock.json").exists():
        execute(tool("npm"), "install", "--ignore-scripts", "--prefix", folder,
                f"@grafana/schema@{VERSION}")
    return folder / "node_modules/@grafana/schema/dist/types"


def faults(dashboard, types, folder):
    """Grafana fills in what is missing, so only unknown members and wrong values are faults."""
    lines = [f"import * as schema from '{types}/raw/dashboard/x/types.gen';",
             *(f"import * as {kind} from '{types}/raw/composable/{kind}/panelcfg/x/types.gen';"
               for kind in PANEL_TYPES),
             # JSON holds an enum's value, where TypeScript wants its member.
             "type Json<T> = T extends string ? `${T}` : T extends object ?"
             " { [K in keyof T]?: Json<T[K]> } : T;"]
    checks = [("schema.Dashboard", {**dashboard, "panels": []})]
    for panel in dashboard["panels"]:
        kind = panel["type"]
        checks.append(("schema.RowPanel" if kind == "row" else "schema.Panel", panel))
        if kind != "row":
            checks.append((f"{kind}.Options", panel["options"]))
        if custom := panel.get("fieldConfig", {}).get("defaults", {}).get("custom"):
            checks.append((f"{kind}.FieldConfig", custom))
    lines += [f"const part{i}: Json<{kind}> = {json.dumps(value, indent=1)};"
              for i, (kind, value) in enumerate(checks)]
    (folder / "dashboard.ts").write_text("\n".join(lines))
    done = execute(tool("tsc"), "--noEmit", "--strict", "--skipLibCheck",
                   folder / "dashboard.ts", check=False, cwd=folder)
    return done.returncode and done.stdout


def test_the_dashboard_has_grafanas_types(types, tmp_path):
    text = (SOURCE / "schema/grafana/dashboard.json").read_text()
    assert not faults(json.loads(text), types, tmp_path)
    misspelt = text.replace('"fillOpacity"', '"opacity"').replace('"multi",', '"several",')
    found = faults(json.loads(misspelt), types, tmp_path)
    assert "opacity" in found and "several" in found
