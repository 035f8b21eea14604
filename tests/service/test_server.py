"""Starting the real server."""

import sys

import pytest


@pytest.mark.parametrize(
    "options, token, message",
    [
        (["--host", "0.0.0.0"], "", "in the clear"),
        (["--allow-host", "*"], "", "Give one name"),
        (["--silent-after", "soon"], "", "not a duration"),
        (["--user-header", "X-User"], "", "need --behind-proxy"),
        (["--behind-proxy", "--user-header", "X-User"], "", "needs --proxy-address"),
        (["--behind-proxy", "--proxy-address", "*"], "", "Give an IP address"),
        ([], "short", "at least 16 characters"),
    ],
)
def test_unsafe_or_wrong_options_stop_it_at_once(
    cli, tmp_path, monkeypatch, options, token, message
):
    monkeypatch.setenv("FOREWARN_TOKEN", token)
    ran = cli("serve", "--db", tmp_path / "live.db", "--port", 0, *options)
    assert ran.code == 2 and message in ran.err


def test_without_the_extra_serve_says_how_to_install_it(cli, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "forewarn.service.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    ran = cli("serve", "--db", tmp_path / "live.db")
    assert ran.code == 2 and "pip install '.[server]'" in ran.err
