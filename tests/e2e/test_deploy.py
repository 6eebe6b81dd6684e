"""/metrics, and the files of deploy/, as far as they can be checked without their servers."""
import json
import re

import pytest
import yaml

from control_client import busy_daemon, get
from harness import ROOT, run

DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus/alerts.yaml"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, build):
    with busy_daemon(tmp_path_factory.mktemp("deploy"), build) as running:
        yield running


def metrics(daemon):
    lines = get(daemon, "/metrics").text.splitlines()
    return {name: float(value) for name, value in (s.split() for s in lines if s[0] != "#")}


def metric_names(daemon):
    return {series.split("{")[0] for series in metrics(daemon)}


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/daemons.json").read_text())
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def test_promtool_accepts_the_metrics(daemon):
    run("promtool", "check", "metrics", input=get(daemon, "/metrics").text)


def test_the_metrics_agree_with_the_status(daemon):
    before, values, after = daemon.status(), metrics(daemon), daemon.status()
    taken = values["smolder_samples_taken_total"]
    assert 0 < before["samples"]["taken"] <= taken <= after["samples"]["taken"]
    assert taken == sum(v for name, v in values.items() if name.startswith("smolder_samples_total"))
    assert values["smolder_history_oldest_timestamp_seconds"] == after["history"]["oldest_ms"] / 1e3
    for name, table in after["tables"].items():
        limit = values[f'smolder_table_limit{{table="{name}",unit="{table["unit"]}"}}']
        if table["unit"] == "bytes" and name not in ("counter", "spill_file"):
            assert 0 < limit < after["cost"]["memory_limit_bytes"], "it moves with other tables"
        else:
            assert limit == table["limit"]


def test_promtool_accepts_the_alerts_and_they_fire_when_they_should():
    run("promtool", "check", "rules", ALERTS)
    run("promtool", "test", "rules", ROOT / "tests/e2e/alerts_test.yaml")


def test_promtool_accepts_the_dashboards_queries(tmp_path):
    rules = [{"record": f"query{i}", "expr": query.replace("$__rate_interval", "1m")}
             for i, query in enumerate(dashboard_queries())]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules")


def test_alerts_dashboards_and_docs_name_the_metrics_that_exist(daemon):
    def named_in(text):
        return set(re.findall(r"\bsmolder_\w+", text))

    served = metric_names(daemon)
    assert named_in(ALERTS.read_text() + " ".join(dashboard_queries())) <= served
    assert named_in((ROOT / "docs/api.md").read_text()) == served


def test_the_compose_file_mounts_what_grafana_is_told_to_load():
    grafana = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["grafana"]
    mounts = dict(volume.split(":")[:2] for volume in grafana["volumes"] if volume[0] == ".")
    assert all((DEPLOY / source).exists() for source in mounts)
    provider, = yaml.safe_load((DEPLOY / "grafana/provider.yaml").read_text())["providers"]
    assert provider["options"]["path"] == mounts["./grafana/dashboards"]

    source, = yaml.safe_load((DEPLOY / "grafana/datasource.yaml").read_text())["datasources"]
    dashboard = json.loads((DEPLOY / "grafana/dashboards/profiles.json").read_text())
    assert {panel["datasource"]["type"] for panel in dashboard["panels"]} == {source["type"]}


def test_the_compose_file_pins_its_images_and_lets_strangers_only_look():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    for name, service in services.items():
        tag = re.fullmatch(rf"grafana/{name}:\$\{{{name.upper()}_VERSION:-(\d+\.\d+\.\d+)\}}",
                           service["image"])
        assert tag, service["image"]
        assert f"{name.title()} {tag[1]}" in (ROOT / "docs/grafana.md").read_text()
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    assert services["grafana"]["environment"]["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
