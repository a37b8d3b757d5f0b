"""What is known about services and their clients. The rest of the package holds no wordings."""

import re


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


# What an error says.

TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit)",  # OpenAI, Mistral, vLLM, llama.cpp
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock
    r"too many (input )?tokens",  # Bedrock, Cohere
    r"maximum (model|prompt) length",  # vLLM, xAI
    r"input token count.{0,40} exceeds",  # Gemini
    r"reduce the length of",  # Groq
    r"exceeded model token limit",  # Kimi
    r"`inputs` (tokens \+|must have less than)",  # TGI
    r"range of input length",  # DashScope
    r"prompt exceeds max|max_prompt_tokens",  # GLM
)
NEVER_FITS = _any_of(r"request too large")
"""A 429 for one prompt that is larger than a whole minute's allowance (OpenAI)."""
NO_CREDIT = _any_of(
    r"insufficient[ _](quota|balance|credits)",  # OpenAI, DeepSeek, OpenRouter
    r"credit balance is too low",  # Anthropic
    r"billing_(hard_limit|not_active)",  # OpenAI
    r"exceeded_current_quota_error",  # Kimi
    r"used all available credits",  # xAI
    r"\barrearage\b",  # DashScope
)
BAD_KEY = _any_of(r"(invalid|incorrect) api.key", r"api.key.(is )?(not valid|invalid|expired)")
BAD_MODEL = _any_of(
    r"(invalid|unknown|not a valid) model",
    r"model( identifier| name)? (is invalid|not found)",
    r"model\b.{0,80} does not exist",
    r"inference profile",  # Bedrock
)
FILTERED = _any_of(
    r"content.(policy|filter|management)",  # OpenAI, Azure
    r"moderation|flagged",  # OpenRouter
    r"guardrail",  # Bedrock
    r"data_?inspection_?failed",  # DashScope
    r"content exists risk",  # DeepSeek
)
UNTRUSTED_TEMPLATE = _any_of(r"chat template")  # vLLM

STATUS_OF_CODE = {
    429: _any_of(r"throttl", r"rate.?limit", r"resource.exhausted"),
    400: _any_of(r"validationException", r"invalid.(request|argument)"),
    503: _any_of(r"unavailable|overloaded", r"modelStreamError|modelTimeout", r"server.?error"),
}
"""The status that an error stands for, when it comes inside a 200 or a stream."""

# What a client raises.

CLIENTS = ("langchain", "openai", "anthropic", "botocore", "json", "pydantic")
NO_CREDENTIALS = _any_of(r"NoCredentials|Authentication|ExpiredToken")
NO_CONNECTION = _any_of(r"ConnectError|ConnectTimeout|ConnectionRefused|EndpointConnection")
BROKEN_CONNECTION = _any_of(r"Connection|Timeout|Protocol|ReadError|WriteError|Incomplete")
FILTERED_REPLY = _any_of(r"content filter being triggered")  # LangChain's Azure client
UNSENT_PARAMETER = _any_of(r"unexpected keyword argument")
"""OpenAI's client, given a parameter that the Responses API lacks."""

# What a request holds.

CAP_FIELDS = ("max_tokens", "max_new_tokens", "max_output_tokens", "num_predict")
"""What LangChain's models call the cap on a reply."""
OPTIONS = {
    "seed": _any_of(r"seed\b"),
    "temperature": _any_of(r"\btemperature\b"),
    "top_p": _any_of(r"\btop_?p\b"),
    "max_tokens": _any_of(r"\bmax_?(new_|output_?)?tokens\b"),
    "max_completion_tokens": _any_of(r"\bmax_(completion|output)_tokens\b"),
    "stream_options": _any_of(r"\bstream_options\b"),
    "tool_choice": _any_of(r"\btool.?choice\b"),
    "response_format": _any_of(r"\bresponse_format\b", r"\bjson_schema\b", r"\btext\.format\b"),
    "a system message": _any_of(r"(system|developer).{0,3}(role|message|instruction|prompt)"),
    "a message after tool results": _any_of(r"after role .tool", r"tool result blocks"),
}
"""What a request can do without, and how a refusal may name it. One that names none works too."""

# How a reply ends.

FINISH_KEYS = ("finish_reason", "stopReason", "stop_reason", "done_reason", "status")
CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length"}
CUT_OFF |= {"model_context_window_exceeded"}
ABORTED = {"abort", "error", "insufficient_system_resource", "network_error", "failed", "cancelled"}
ABORTED |= {"malformed_function_call", "malformed_model_output", "malformed_tool_use"}
BLOCKED = {"content_filter", "content_filtered", "guardrail_intervened", "sensitive"}
BLOCKED |= {"safety", "recitation", "prohibited_content", "blocklist", "spii"}  # Gemini

# Thinking.

OPENS_THINKING = _any_of(
    r"qwen3.*thinking|qwen3\.[5-9]|\bqwq\b",
    r"deepseek.?r1|\br1.distill",
    r"olmo.?3.*think|exaone.deep",
)
"""Models whose chat template writes the opening tag, so that a reply begins inside thinking."""
THINKING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
"""Beside a message's content: DeepSeek's and Kimi's, vLLM's, and OpenRouter's."""
SIGNATURE_FIELD = "extra_content"
"""In a tool call: Gemini's signature of the thinking that led to it."""

AZURE_API_VERSION = "2024-10-21"
PLAIN_SEGMENT = _any_of(r"v\d{1,2}(alpha|beta)?\d?|api|openai|inference|deployments|")
"""The parts of an address's path that are known to be no secret."""
