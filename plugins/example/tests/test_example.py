from pathlib import Path

import teabench


def test_the_plugin_fits_the_interface():
    checks = teabench.check_plugin(Path(__file__).parents[1])
    assert "example" in {check.subject for check in checks}
    assert [check for check in checks if not check.passed] == []
