"""Every provider that has no dialect here, through LiteLLM. It is spoken to in OpenAI's chat format."""

from __future__ import annotations

import asyncio
import json
import os
import warnings
from collections.abc import AsyncGenerator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

from groupchat._util.text import encodable_json, suggest
from groupchat.errors import DefinitionError
from groupchat.messages.message import MessageDict
from groupchat.models.catalog import facts_about
from groupchat.models.settings import ModelSettings, plain_copy
from groupchat.providers.clients.per_loop import PerLoop
from groupchat.providers.clients.remote import RemoteClient
from groupchat.providers.dialects.base import Endpoint, Outgoing, StreamReader
from groupchat.providers.dialects.chat_completions import ChatCompletions, messages_json
from groupchat.providers.dialects.failures import AttemptError, cut_short, refusal, timed_out

# These can sign in with a role, a token or nothing, so that only a call shows whether they can.
_KEY_IS_OPTIONAL = ("bedrock", "sagemaker", "vertex_ai", "azure", "ollama", "hosted_vllm", "litellm_proxy", "watsonx")
# These sign each request or use an identity, and would take a placeholder for a token.
_SIGNS_REQUESTS = ("bedrock", "sagemaker", "vertex_ai")
_NO_KEY = "none"  # given no key at all, LiteLLM looks for one in the environment
# AG2's names for variables that LiteLLM knows by another.
_OTHER_KEY_VARIABLES = {"gemini": "GOOGLE_GEMINI_API_KEY", "azure": "AZURE_OPENAI_API_KEY"}
# Config keys, and LiteLLM's names for them.
_PASSED_ON = {
    "organization": "organization",
    "drop_params": "drop_params",
    "default_headers": "extra_headers",
    "default_query": "extra_query",
    "api_version": "api_version",
    "azure_ad_token": "azure_ad_token",
    "azure_ad_token_provider": "azure_ad_token_provider",
    "aws_region": "aws_region_name",
    "aws_access_key": "aws_access_key_id",
    "aws_secret_key": "aws_secret_access_key",
    "aws_session_token": "aws_session_token",
    "aws_profile_name": "aws_profile_name",
    "project_id": "vertex_project",
    "location": "vertex_location",
    "google_application_credentials": "vertex_credentials",
}


def import_litellm() -> Any:
    # Unless told otherwise, its import downloads a price table and loads any .env file into the environment.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # Pydantic warns about LiteLLM's own types, which nobody who runs a chat can mend.
    warnings.filterwarnings("ignore", "Items? .* using the `ReadOnly` qualifier")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


@cache
def _start_import() -> Future[Any]:
    """Import LiteLLM on a thread of its own, since that takes seconds and other chats must go on."""
    thread = ThreadPoolExecutor(1, "groupchat-import")
    future = thread.submit(import_litellm)
    thread.shutdown(wait=False)
    return future


async def _close_clients(litellm: Any) -> None:
    """Close LiteLLM's clients for this event loop. Its own clean-up would also close those of other loops."""
    clients = litellm.in_memory_llm_clients_cache
    of_this_loop = clients.update_cache_key_with_event_loop("")
    shared = vars(litellm).get("module_level_aclient")  # cached under the first loop to use it, but used by all
    for key, client in list(clients.cache_dict.items()):
        if key.endswith(of_this_loop) and client is not shared:
            clients.delete_cache(key)
            with suppress(Exception):
                await client.close()


_users: PerLoop[Any] = PerLoop(lambda: _start_import().result(), _close_clients)


async def _load_litellm() -> Any:
    if not _start_import().done():
        await asyncio.shield(asyncio.wrap_future(_start_import()))
    litellm = await _users.get()
    _silence_logger_task()
    return litellm


def _silence_logger_task() -> None:
    """Keep asyncio from warning about LiteLLM's logging task, which LiteLLM drops when another loop calls it."""
    from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

    if task := GLOBAL_LOGGING_WORKER._worker_task:
        task._log_destroy_pending = False


class LiteLLMClient(RemoteClient):
    dialect: ChatCompletions

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        super().__init__(settings, endpoint, ChatCompletions(endpoint, settings))
        self._withholds_keys = not endpoint.is_trusted and not endpoint.provider_name.startswith(_SIGNS_REQUESTS)

    async def check(self) -> None:
        litellm = await _load_litellm()
        provider = self.endpoint.provider_name
        providers = [getattr(known, "value", known) for known in litellm.provider_list]
        if provider not in providers:
            advice = suggest(provider, providers) or " For a server that speaks OpenAI's protocol, give its base_url."
            raise DefinitionError(f"there is no provider {provider!r}.{advice}")
        if not self._api_key() and not provider.startswith(_KEY_IS_OPTIONAL) and "litellm_params" not in self.settings:
            missing = litellm.validate_environment(self._model())["missing_keys"]
            if keys := [name for name in missing if name.endswith("_KEY")]:
                raise DefinitionError(f"it has no API key. Set {' or '.join(keys)}, or give api_key in llm_config.")
        if not self._api_key() and self._would_borrow_openai_key(litellm):
            self._withholds_keys = True

    def _would_borrow_openai_key(self, litellm: Any) -> bool:
        """Say whether LiteLLM, finding no key for this provider, would fall back on OPENAI_API_KEY."""
        provider = self.endpoint.provider_name
        if provider == "openai" or litellm.api_key or not os.environ.get("OPENAI_API_KEY"):
            return False
        if provider not in (*litellm.openai_compatible_providers, "custom_openai", "openai_like"):
            return False
        try:
            key = litellm.get_llm_provider(self._model(), api_base=self.endpoint.base_url)[2]
        except Exception:  # the call itself will report it
            return True
        return not (key or any(map(os.environ.get, self.endpoint.provider.key_variables)))

    def secrets(self) -> list[str]:
        # LiteLLM finds keys in the environment by itself.
        found = [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN", "_SECRET"))]
        return super().secrets() + [value for value in found if len(value) >= 8]

    async def whole(self, request: Outgoing) -> Any:
        litellm = await _load_litellm()
        try:
            async with asyncio.timeout(self.timeout):
                response = await litellm.acompletion(**self._build_arguments(request))
        except Exception as error:
            raise self._convert_error(litellm, error) from None
        request.on_headers(response._hidden_params.get("additional_headers") or {})
        body = encodable_json(response.model_dump(warnings=False))
        if isinstance(body.get("usage"), dict):
            body["usage"]["cost"] = response._hidden_params.get("response_cost")
        return body

    async def events(self, request: Outgoing, reader: StreamReader) -> AsyncGenerator[Any, None]:
        litellm = await _load_litellm()
        stream = None
        try:
            async with asyncio.timeout(self.timeout):
                stream = await litellm.acompletion(**self._build_arguments(request))
            request.on_headers(getattr(stream, "_hidden_params", {}).get("additional_headers") or {})
            while True:
                async with asyncio.timeout(self.timeout):
                    chunk = await anext(stream, None)
                if chunk is None:
                    break
                yield encodable_json(chunk.model_dump(warnings=False))
        except Exception as error:
            raise self._convert_error(litellm, error) from None
        finally:
            with suppress(Exception):
                if stream is not None:
                    await stream.aclose()
        # LiteLLM makes up an ending for a body with no events in it, such as a proxy's sign-in page.
        if not any(getattr(stream, name, True) for name in ("received_finish_reason", "intermittent_finish_reason")):
            raise cut_short()
        reader.end()

    def _model(self) -> str:
        name = self.endpoint.provider_name
        provider = "ollama_chat" if name == "ollama" else name
        return f"{provider}/{self.settings.get('azure_deployment') or self.endpoint.model}"

    def _api_key(self) -> str | None:
        endpoint = self.endpoint
        if self._withholds_keys:
            return endpoint.api_key or _NO_KEY
        if endpoint.provider_name == "openai" and endpoint.base_url and ".openai.com" not in endpoint.base_url:
            return endpoint.api_key or _NO_KEY  # OpenAI's client wants a key even for a server that does not
        return endpoint.api_key or os.environ.get(_OTHER_KEY_VARIABLES.get(endpoint.provider_name, ""))

    def _build_arguments(self, request: Outgoing) -> dict[str, Any]:
        options = request.options
        given = {**options.fields, **self._where(), "extra_body": options.extra_body or None}
        if options.stream:
            given["stream"] = True
        if options.stream and "no_stream_options" not in options.quirks:
            given["stream_options"] = {"include_usage": True}
        if "max_tokens" in given and "no_max_tokens" in options.quirks:
            given["max_completion_tokens"] = given.pop("max_tokens")
        given["tools"] = [tool.schema for tool in request.prompt.tools] or None
        # Copied, because LiteLLM edits what it is given.
        arguments = {key: plain_copy(value) for key, value in given.items() if value is not None}
        arguments.update(model=self._model(), timeout=self.timeout, num_retries=0, max_retries=0)
        arguments.update(plain_copy(options.litellm_params), messages=self._messages(request))
        return arguments

    def _where(self) -> dict[str, Any]:
        endpoint = self.endpoint
        where = {theirs: self.settings.get(ours) for ours, theirs in _PASSED_ON.items()}
        where.update(api_base=endpoint.base_url, api_key=self._api_key())
        if endpoint.base_url and endpoint.provider_name in ("ollama", "anthropic"):
            where["api_base"] = endpoint.base_url.rstrip("/").removesuffix("/v1")
        if where["azure_ad_token_provider"] == "DEFAULT":
            where["azure_ad_token_provider"] = _default_azure_token_provider()
        if "azure_deployment" in self.settings:
            where["base_model"] = endpoint.label  # a deployment's name does not say what its model takes
        return where

    def _messages(self, request: Outgoing) -> list[MessageDict]:
        encoded = messages_json(request.prompt, request.options.memoized(self.dialect.entry_encoder))
        messages: list[MessageDict] = json.loads(encoded)
        marker = self.dialect.cache_marker(request.options)
        is_programs_job = (
            b'"cache_control":' in encoded or "cache_control_injection_points" in request.options.litellm_params
        )
        if marker and not is_programs_job and facts_about(self.label).get("supports_prompt_caching"):
            if messages[0]["role"] == "system":
                _mark(messages[0], marker)
            if request.purpose == "reply":
                _mark(messages[-1], marker)
        return messages

    def _convert_error(self, litellm: Any, error: Exception) -> AttemptError:
        if isinstance(error, TimeoutError):
            return timed_out(self.timeout)
        status = getattr(error, "status_code", None)
        detail = str(error).partition("Traceback (most recent call last)")[0].strip() or type(error).__name__
        if not isinstance(status, int):
            return AttemptError(f"{type(error).__name__}: {detail}", transient=False)
        if isinstance(error, litellm.APIConnectionError) or status < 400:
            return AttemptError(detail)
        response = getattr(error, "response", None)
        headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None)
        failure = refusal(status, detail, {name.lower(): value for name, value in (headers or {}).items()})
        if isinstance(error, litellm.ContextWindowExceededError):
            failure.too_long = True
            failure.transient = False
        return failure


@cache
def _default_azure_token_provider() -> Any:
    from litellm.secret_managers.get_azure_ad_token_provider import get_azure_ad_token_provider

    return get_azure_ad_token_provider()


def _mark(message: MessageDict, marker: dict[str, str]) -> None:
    holder = message["content"][-1] if isinstance(message["content"], list) else message
    holder["cache_control"] = dict(marker)
