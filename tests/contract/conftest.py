import pytest

import bayesspec


@pytest.fixture
def run(tmp_path):
    """Solve a spec as a user does, from a file. Each keyword is a CSV file beside it."""

    def solve(text, status="ok", **files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content.replace(" ", "\n") + "\n")
        (tmp_path / "spec.yaml").write_text(text.strip("\n"))
        solution = bayesspec.solve(tmp_path / "spec.yaml")
        result = solution.to_dict()
        said = [each["message"] for each in result["errors"] + result["warnings"]]
        assert result["status"] == status, f"{result['status']}: {said}"
        if (rows := solution.side_tables.get("rows")) is not None:
            result["records"] = rows if isinstance(rows, list) else rows.to_dicts()
        return result

    return solve
