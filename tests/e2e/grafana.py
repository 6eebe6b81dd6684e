"""What Grafana makes of a dashboard's variables, as read from its source, and promtool as the judge
of the queries that result: Pyroscope parses and matches selectors with Prometheus's code.

The rules are those of @grafana/scenes 9.2 (formatRegistry, MultiValueVariable, QueryVariable),
@grafana/prometheus 13.1 (escaping) and the Pyroscope data source (datasource, VariableSupport).
A series is a dict of labels, with the metric's name or the profile's type id as `__name__`.
"""
import json
import re

from harness import ROOT, run

ALL = "$__all"


def either(patterns):
    return patterns[0] if len(patterns) == 1 else f"({'|'.join(patterns)})"


def as_regex(values):
    return either([re.sub(r"[][\\/^$*+?.(){}|]", r"\\\g<0>", value) for value in values])


def as_prometheus_regex(values):
    """Escapes for the regex, and again for a string in double quotes."""
    return either([re.sub(r"[][\\^$*+?.(){}|]", r"\\\g<0>", value).replace("\\", "\\\\")
                   for value in values])


def as_glob(values):
    return values[0] if len(values) == 1 else f"{{{','.join(values)}}}"


DEFAULT_FORMATS = {"prometheus": as_prometheus_regex, "grafana-pyroscope-datasource": as_glob}


class Dashboard:
    """A file of deploy/grafana/dashboards/, open on a server that holds `series`."""

    def __init__(self, name, series):
        model = json.loads((ROOT / "deploy/grafana/dashboards" / name).read_text())
        self.panels = model["panels"]
        self.variables = {variable["name"]: variable for variable in model["templating"]["list"]}
        self.series = series

    def menu(self, name):
        variable = self.variables[name]
        values = self._answer(variable["query"])
        if "regex" in variable:
            matches = (re.search(variable["regex"].strip("/"), value) for value in values)
            values = {match[1] for match in matches if match}
        return sorted(values, reverse={1: False, 2: True}[variable["sort"]])

    def _answer(self, query):
        if isinstance(query, str):
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()
        elif query["type"] == "profileType":
            return {each["__name__"] for each in self.series}
        else:
            assert query["type"] == "labelValue"
            metric, label = query["profileTypeId"], query["labelName"]
        return {each[label] for each in self.series if each["__name__"] == metric and label in each}

    def _default(self, name):
        saved = self.variables[name].get("current", {}).get("value")
        return [saved] if saved == ALL else self.menu(name)[:1] or [""]

    def interpolate(self, panel, text, chosen):
        """`chosen` has a list of values for each variable that the user has set."""
        def fill_in(match):
            name = match["bare"] or match["name"]
            if name == "__rate_interval":
                return "1m"
            values = chosen.get(name) or self._default(name)
            if values == [ALL]:
                if custom := self.variables[name].get("allValue"):
                    return custom  # No format applies to it.
                values = self.menu(name)
            formats = {None: DEFAULT_FORMATS[panel["datasource"]["type"]], "regex": as_regex}
            return formats[match["format"]](values)

        return re.sub(r"\$(?P<bare>\w+)|\$\{(?P<name>\w+)(:(?P<format>\w+))?\}", fill_in, text)

    def profile_queries(self, panel, chosen):
        """PromQL, by type id, for the series that a Pyroscope panel draws."""
        is_flame_graph = panel["type"] == "flamegraph"
        queries = {}
        for target in panel["targets"][:1 if is_flame_graph else None]:  # It draws one result.
            assert target["queryType"] == ("profile" if is_flame_graph else "metrics")
            type_id = self.interpolate(panel, target["profileTypeId"], chosen)
            assert type_id.count(":") == 4, f"Pyroscope refuses the type {type_id!r}"
            queries[type_id] = type_id + self.interpolate(panel, target["labelSelector"], chosen)
        return queries


def notation(labels):
    return "{" + ", ".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


def assert_results(folder, series, expected):
    """`expected` pairs queries with the series that they must return. Each has the value 1."""
    cases = [{"expr": query, "exp_samples": [{"labels": notation(s), "value": 1} for s in result]}
             for query, result in expected]
    test = {"interval": "1m", "promql_expr_test": cases,
            "input_series": [{"series": notation(each), "values": "1"} for each in series]}
    (folder / "queries.json").write_text(json.dumps({"tests": [test]}))
    result = run("promtool", "test", "rules", folder / "queries.json", status=None)
    assert result.returncode == 0, (result.stdout + result.stderr)[:4000]
