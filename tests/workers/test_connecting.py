"""Temporal's own variables say how to connect."""

import pytest

from groupchat import DefinitionError, WorkerClient
from tests.support.processes import free_port

pytest.importorskip("temporalio", reason="the temporal extra is not installed")


async def test_a_certificate_that_cannot_be_read_is_named_before_any_connection(monkeypatch, tmp_path):
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", str(tmp_path / "missing.pem"))
    with pytest.raises(DefinitionError, match=r"missing\.pem"):
        await WorkerClient.connect(f"127.0.0.1:{free_port()}", tmp_path / "chats.db")
