"""Sums over the rows of a report. Keywords pick the rows: share_of(report, symbol="walk")."""


def rows_of(report, **members):
    return [row for row in report["rows"] if members.items() <= row.items()]


def value_of(report, **members):
    return sum(row["value"] for row in rows_of(report, **members))


def samples_of(report, **members):
    return sum(row["samples"] for row in rows_of(report, **members))


def share_of(report, **members):
    assert report["total"]["value"], f"the report is empty: {report.get('notes')}"
    return value_of(report, **members) / report["total"]["value"]
