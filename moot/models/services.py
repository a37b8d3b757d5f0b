"""The error wordings, field names and finish reasons of each service and client."""

import re


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


# What an error says.

TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit)",  # OpenAI, Mistral, vLLM, llama.cpp
    r"(prompt|input|conversation|messages) (is |are |was )?too (long|large)",  # Anthropic, Bedrock
    r"(prompt|input)( \w+){0,2} [\d,]+ tokens.{0,30}(too (long|large)|exceed|maximum)",  # Mistral
    r"(prompt|input) (length|tokens)\b.{0,30} (exceed|longer than)",
    r"too many (input )?tokens",  # Bedrock, Cohere
    r"maximum (model|prompt) length",  # vLLM, xAI
    r"input token count.{0,40} exceeds",  # Gemini
    r"reduce the length of",  # Groq
    r"exceeded model token limit",  # Kimi
    r"`inputs` (tokens \+|must have less than)",  # TGI
    r"range of input length",  # DashScope
    r"prompt exceeds max|max_prompt_tokens",  # GLM
)
BUSY = _any_of(r"\bbusy\b|in.flight|capacity|overloaded|unavailable|try again|please wait")
"""An overloaded server, whose talk of too many tokens is not about this prompt."""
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
SPENDING_CAP = _any_of(
    r"(usage|spend(ing)?|billing|monthly|credit) (hard )?(limit|cap|quota)",  # Anthropic
    r"budget.(has been.)?exceeded",  # LiteLLM
    r"key limit exceeded",  # OpenRouter
)
"""In a 429 these may be a minute's limit, so they count only in other refusals."""
BAD_KEY = _any_of(r"(invalid|incorrect) api.key", r"api.key.(is )?(not valid|invalid|expired)")
BAD_MODEL = _any_of(
    r"(invalid|unknown|not a valid) model(?!.(param|arg|kwarg|option|setting|field|input|output))",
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

RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
"""Gemini's Retry-After, which is in an error's body."""

STATUS_OF_CODE = {
    429: _any_of(r"throttl", r"rate.?limit", r"resource.exhausted"),
    400: _any_of(r"validationException", r"invalid.(request|argument)", r"length_exceeded"),
    503: _any_of(BUSY.pattern, r"modelStreamError|modelTimeout", r"server.?error"),
    413: TOO_LONG,
}
"""The status that an error stands for, when it comes inside a 200 or a stream."""

# What a client raises.

CLIENTS = ("langchain", "openai", "anthropic", "botocore", "json", "pydantic")
BUILDS_REQUEST = {
    "bind_tools",
    "_get_request_payload",  # OpenAI, Anthropic
    "_prepare_request",  # Gemini
    "_chat_params",  # Ollama
    "_messages_to_bedrock",
}
"""Where LangChain's clients put a request together. An error in these means that none was sent."""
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
    "response_format": _any_of(
        r"\bresponse_format\b|\bjson_schema\b|\btext\.format\b",
        r"\btool.?choice\b|function_declarations|input_schema",  # A schema that went as a tool
    ),
    "a system message": _any_of(r"(system|developer).{0,3}(role|message|instruction|prompt)"),
    "a message after tool results": _any_of(r"after role .tool", r"tool result blocks"),
}
"""The optional parts of a request, and how a service's refusal may name each."""

# How a reply ends.

FINISH_KEYS = ("finish_reason", "stopReason", "stop_reason", "done_reason", "status")
ENDINGS = {
    "refused": _any_of(r"refus"),
    "blocked": _any_of(
        r"filter|guardrail|sensitive|toxic|moderat|block|censor|policy",
        r"safety|recitation|prohibited|spii|^language$",  # Gemini
    ),
    "cut off": _any_of(r"length|max.*tokens?|tokens?.?limit|context|truncat|^(error_)?limit$"),
    "aborted": _any_of(
        r"abort|cancel|interrupt|terminat|kill|preempt|disconnect|shutdown",
        r"error|fail|exception|malformed|unexpected|insufficient|overload|unavailable|rate.?limit",
        r"time.{0,2}(out|limit)|deadline|expired",
        r"incomplete|not.?finished|unfinished|in.progress|queued",
    ),
    "finished": _any_of(
        r"^(stop(ped|.sequence|.word)?|end(.turn|.of.\w+)?|eos(.token)?|completed?|finish(ed)?)$",
        r"^(done|normal|success|ok|(tool|function).(calls?|use))$",
    ),
}
"""The kinds of finish reason, by their words. The first that fits a reason is its kind."""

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
THINKING_KEYS = ("thinking", "reasoning", "reasoning_content", "text", "summary")
"""Where such a block or field has its words, as against a signature or encrypted data."""
SIGNATURE_FIELD = "extra_content"
"""In a tool call: Gemini's signature of the thinking that led to it."""

AZURE_API_VERSION = "2024-10-21"
PLAIN_SEGMENT = _any_of(r"v\d{1,2}(alpha|beta)?\d?|api|openai|inference|deployments|")
"""The parts of an address's path that are known to be no secret."""
