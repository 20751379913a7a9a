"""Runs the command line inside the test's process."""

import json

from click.testing import CliRunner

from tuner.cli.main import cli


def run(*args, status=0):
    result = CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*args):
    return json.loads(run(*args, "--json").stdout)
