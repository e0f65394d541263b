import os

import pytest

from groupchat import ConversableAgent, Sandbox, SandboxError, ask
from groupchat.sandbox.confinement import Confinement, Limits
from groupchat.testing import ScriptedModel, call
from tests.support.chats import tool_results


@pytest.fixture(params=["bubblewrap", "landlock"])
def mechanism(request):
    try:
        return Confinement(Limits(), mechanism=request.param).choose()
    except SandboxError as error:
        if request.param is None and os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def run(mechanism, tmp_path):
    """What a model is told about its code."""

    def run(code, language="python", **options):
        model = ScriptedModel([call("run_code", code=code, language=language), "Done"])
        sandbox = Sandbox(folder=tmp_path / "work", mechanism=mechanism, **options)
        (told,) = tool_results(ask(ConversableAgent("coder", llm_config=model, functions=[sandbox]), "Go"))
        return told if isinstance(told, str) else told[0]["text"]

    return run
