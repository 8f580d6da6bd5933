"""One row for each service. docs/providers.md says which of them have met a real server.

To add a quirk, find its service's row. `Quirks` is about a history's shape, and a `Rule` about fields.
"""

from msgspec.structs import replace

from onceway._providers.services import schemas
from onceway._providers.services.rules import Case, Rule, When
from onceway._providers.services.service import Api, Service
from onceway._wire.quirks import BUILT_IN_TOOLS, COMPACTION, CUSTOM_TOOLS, FLAT_TOOLS, NAMESPACES

# A service that refuses unknown fields is spared these. Any other passes, since it may be new there.
_NOT_OPENAIS = ("thinking", "search", "top_k", "min_p", "enable_thinking", "chat_template_kwargs")
_ONLY_OPENAIS = ("store", "metadata", "verbosity", "safety_identifier")
_CACHE_OPTIONS = ("prompt_cache_retention", "prompt_cache_options")
_UNKNOWN_FIELDS = (*_NOT_OPENAIS, *_ONLY_OPENAIS, *_CACHE_OPTIONS)

_BEARER = ("Authorization", "Bearer ")
_MAX_TOKENS = Rule(rename={"max_completion_tokens": "max_tokens"})
_NO_DEVELOPER = Rule(roles={"developer": "system"})
_EFFORT_NONE = Rule(when=When.TURNED_OFF, add={"reasoning_effort": "none"})
_THINKING_DISABLED = Rule(when=When.TURNED_OFF, add={"thinking.type": "disabled"})
_THREE_EFFORTS = ("low", "medium", "high")
_INTO_THREE = {"minimal": "low", "xhigh": "high", "max": "high"}
_GPT_OSS = r".*gpt-oss"
_GPT_OSS_EFFORTS = Rule(models=_GPT_OSS, values={"reasoning_effort": _INTO_THREE | {"none": "low"}})
_FUNCTIONS_ONLY = {"lacks": frozenset({CUSTOM_TOOLS, NAMESPACES, BUILT_IN_TOOLS, COMPACTION})}
_NO_CUSTOM_TOOLS = {"lacks": frozenset({CUSTOM_TOOLS, NAMESPACES, COMPACTION})}


def _switch(field: str) -> tuple[Rule, Rule]:
    """For a service that turns reasoning on and off with a field of its own."""
    return (
        Rule(when=When.TURNED_ON, drop=("thinking",), add={field: True}),
        Rule(when=When.TURNED_OFF, drop=("thinking",), add={field: False}),
    )


_REASONS = r"o\d|gpt-[5-9](?!.*-chat)"  # OpenAI's models that do
_ALWAYS_REASONS = r"o\d|gpt-5(?!\.|-chat)"
_TAKES_NONE = r"gpt-(?:5\.\d|[6-9])"
_FROM_GPT_5_4 = r"gpt-(?:5\.(?:[4-9]|\d\d)|[6-9])"
_FROM_GPT_5_5 = r"gpt-(?:5\.(?:[5-9]|\d\d)|[6-9])"
_OPENAI_EFFORTS = {
    r"gpt-5\.1|.*-codex": _THREE_EFFORTS,
    _TAKES_NONE: ("none", *_THREE_EFFORTS, "xhigh"),
    _REASONS: _THREE_EFFORTS,
}
_NO_SAMPLING = Rule(drop=("top_p", "logprobs", "top_logprobs"), only={"temperature": (1,)})
_OPENAI_SAMPLING = (
    replace(_NO_SAMPLING, models=_REASONS, when=When.MAY_THINK),
    replace(_NO_SAMPLING, models=_ALWAYS_REASONS),
)


def _earlier_efforts(field: str) -> tuple[Rule, Rule]:
    """OpenAI's first models that reason know fewer."""
    return (
        Rule(models=r"o\d", values={field: _INTO_THREE | {"none": "low"}}),
        Rule(models=r"gpt-5(?!\.)", values={field: {"none": "minimal", "xhigh": "high", "max": "high"}}),
    )


_OPENAI_RESPONSES = Api(
    "/v1",
    quirks={"late_system": True},
    rules=(*_earlier_efforts("reasoning.effort"), *_OPENAI_SAMPLING),
    web_search=True,
)
_OPENAI_CHAT = Api(
    "/v1",
    quirks={
        "lacks": frozenset({FLAT_TOOLS}),
        "late_system": True,
        "checks_history": True,
        "call_ids": r"(?s).{1,40}",
        "tool_names": r"[A-Za-z0-9_-]{1,64}",
        "reasoning_field": None,
    },
    refuses=(
        Case(models=r".*(?:-codex|-pro|-deep-research)\b"),
        Case(models=_FROM_GPT_5_4, when=When.TOOLS | When.THINKING_ON),
        Case(models=_FROM_GPT_5_5, when=When.TOOLS | When.MAY_THINK),
    ),
    rules=(
        Rule(drop=_NOT_OPENAIS),
        Rule(models=r"(?!gpt-[34]|chatgpt-)", rename={"max_tokens": "max_completion_tokens"}),
        Rule(models=r"gpt-[34]|chatgpt-", drop=("reasoning_effort",)),
        Rule(models=_REASONS, when=When.TURNED_OFF, add={"reasoning_effort": "none"}),
        Rule(models=_REASONS, when=When.TURNED_ON, add={"reasoning_effort": "medium"}),
        *_earlier_efforts("reasoning_effort"),
        Rule(models=_REASONS, drop=("stop",)),
        *_OPENAI_SAMPLING,
        # These two are met only if `kind` keeps the request from going on Responses.
        Rule(models=_FROM_GPT_5_4, when=When.TOOLS, only={"reasoning_effort": ("none",)}),
        Rule(models=_FROM_GPT_5_5, when=When.TOOLS, add={"reasoning_effort": "none"}),
    ),
)
_GROK_SETS_ITS_EFFORT = r"grok-(?:2|3(?!-mini)|4(?!\.[3-9])|code|build)"
_TEMPLATE_SWITCH = _switch("chat_template_kwargs.enable_thinking")

SERVICES = {
    "openai": Service(
        title="OpenAI",
        origin="https://api.openai.com",
        hosts=("api.openai.com", "*.api.openai.com"),
        key_env="OPENAI_API_KEY",
        default_model="gpt-5.6-sol",
        price_list="openai",
        efforts=_OPENAI_EFFORTS,
        apis={"responses": _OPENAI_RESPONSES, "chat": _OPENAI_CHAT},
    ),
    "azure": Service(
        title="Azure OpenAI",
        origin=None,
        hosts=("*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"),
        key_env="AZURE_OPENAI_API_KEY",
        price_list="azure",
        efforts=_OPENAI_EFFORTS,
        apis={
            "responses": replace(_OPENAI_RESPONSES, path="/openai/v1", key_header=("api-key", "")),
            "chat": replace(_OPENAI_CHAT, path="/openai/v1", key_header=("api-key", "")),
        },
    ),
    "anthropic": Service(
        title="Anthropic",
        origin="https://api.anthropic.com",
        hosts=("api.anthropic.com",),
        key_env="ANTHROPIC_API_KEY",
        default_model="claude-sonnet-5",
        price_list="anthropic",
        efforts={r"claude-\w+-(?:4-[6-9]|[5-9])": (*_THREE_EFFORTS, "max")},
        apis={"messages": Api("", web_search=True)},
    ),
    "gemini": Service(
        title="Google Gemini",
        origin="https://generativelanguage.googleapis.com",
        hosts=("generativelanguage.googleapis.com",),
        key_env="GEMINI_API_KEY",
        default_model="gemini-3.7-flash",
        price_list="google",
        goes_on_generating=True,
        efforts={r"gemini-(?:2\.5|[3-9])": _THREE_EFFORTS},
        apis={
            "gemini": Api("", listed_prefix="models/", web_search=True),
            "chat": Api(
                "/v1beta/openai",
                listed_prefix="models/",
                quirks={"reasoning_field": None, "only_in_total": "output"},
                checks_signatures=r"(?!gemini-[12]\.|gemma)",
                unsigned_call={
                    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
                },
                rules=(
                    Rule(drop=(*_UNKNOWN_FIELDS, "prompt_cache_key")),
                    _EFFORT_NONE,
                    Rule(values={"reasoning_effort": {"xhigh": "high", "max": "high"}}),
                    Rule(models=r"gemini-(?:[3-9]|.*pro)", values={"reasoning_effort": {"none": "low"}}),
                ),
            ),
        },
    ),
    "openrouter": Service(
        title="OpenRouter",
        origin="https://openrouter.ai",
        hosts=("openrouter.ai", "*.openrouter.ai"),
        key_env="OPENROUTER_API_KEY",
        default_model="anthropic/claude-sonnet-5",
        price_list="openrouter",
        goes_on_generating=True,  # some of the servers behind it do
        apis={
            "chat": Api(
                "/api/v1",
                quirks={"cache_marks": True},
                rules=(
                    *_switch("reasoning.enabled"),
                    Rule(when=When.CONVERTED, rename={"reasoning_effort": "reasoning.effort"}),
                ),
            ),
            "responses": Api("/api/v1", quirks=_NO_CUSTOM_TOOLS),
            "messages": Api("/api", key_header=_BEARER),
        },
    ),
    "groq": Service(
        title="Groq",
        origin="https://api.groq.com",
        hosts=("api.groq.com",),
        key_env="GROQ_API_KEY",
        default_model="openai/gpt-oss-120b",
        price_list="groq",
        goes_on_generating=True,
        efforts={_GPT_OSS: _THREE_EFFORTS},
        apis={
            "chat": Api(
                "/openai/v1",
                quirks={"reasoning_field": None},
                rules=(
                    Rule(drop=(*_UNKNOWN_FIELDS, "prompt_cache_key")),
                    _EFFORT_NONE,
                    _GPT_OSS_EFFORTS,
                    Rule(models=r"qwen/qwen3-", only={"reasoning_effort": ("none", "default")}),
                    Rule(models=r".*(?:llama|kimi-k2|compound|allam)", drop=("reasoning_effort",)),
                ),
            )
        },
    ),
    "cerebras": Service(
        title="Cerebras",
        origin="https://api.cerebras.ai",
        hosts=("api.cerebras.ai",),
        key_env="CEREBRAS_API_KEY",
        default_model="gpt-oss-120b",
        price_list="cerebras",
        efforts={_GPT_OSS: _THREE_EFFORTS},
        apis={
            "chat": Api(
                "/v1",
                quirks={"reasoning_field": None},
                rules=(
                    Rule(drop=_UNKNOWN_FIELDS),
                    _NO_DEVELOPER,
                    _EFFORT_NONE,
                    _GPT_OSS_EFFORTS,
                    Rule(models=r"llama", drop=("reasoning_effort",)),
                ),
            )
        },
    ),
    "mistral": Service(
        title="Mistral",
        origin="https://api.mistral.ai",
        hosts=("api.mistral.ai", "codestral.mistral.ai"),
        key_env="MISTRAL_API_KEY",
        default_model="mistral-medium-latest",
        price_list="mistral",
        goes_on_generating=True,
        apis={
            "chat": Api(
                "/v1",
                quirks={
                    "reasoning_field": None,
                    "checks_history": True,
                    "call_ids": r"[A-Za-z0-9]{9}",
                    "only_in_total": "input",
                },
                rules=(
                    Rule(drop=(*_NOT_OPENAIS, *_CACHE_OPTIONS, "store", "verbosity", "safety_identifier")),
                    Rule(drop=("stream_options", "user"), rename={"seed": "random_seed"}),
                    _MAX_TOKENS,
                    _NO_DEVELOPER,
                ),
            )
        },
    ),
    "xai": Service(
        title="xAI",
        origin="https://api.x.ai",
        hosts=("api.x.ai", "*.api.x.ai"),
        key_env="XAI_API_KEY",
        default_model="grok-4.3",
        price_list="x-ai",
        apis={
            "responses": Api(
                "/v1",
                quirks=_NO_CUSTOM_TOOLS,
                web_search=True,
                rules=(Rule(models=_GROK_SETS_ITS_EFFORT, drop=("reasoning",)),),
            ),
            "chat": Api(
                "/v1",
                rules=(
                    Rule(drop=("store",)),
                    _MAX_TOKENS,
                    _NO_DEVELOPER,
                    Rule(models=_GROK_SETS_ITS_EFFORT, drop=("reasoning_effort",)),
                    Rule(
                        models=r"grok-(?:3-mini|[4-9]|code|build)",
                        drop=("stop", "presence_penalty", "frequency_penalty"),
                    ),
                ),
            ),
        },
    ),
    "together": Service(
        title="Together",
        origin="https://api.together.xyz",
        hosts=("api.together.xyz", "api.together.ai"),
        key_env="TOGETHER_API_KEY",
        default_model="zai-org/GLM-5.3",
        price_list="together",
        apis={"chat": Api("/v1", rules=(_MAX_TOKENS, *_switch("reasoning.enabled")))},
    ),
    "fireworks": Service(
        title="Fireworks",
        origin="https://api.fireworks.ai",
        hosts=("api.fireworks.ai",),
        key_env="FIREWORKS_API_KEY",
        default_model="accounts/fireworks/models/kimi-k2p7-code",
        may_lack_list=True,
        price_list="fireworks",
        apis={
            "chat": Api(
                "/inference/v1",
                rules=(
                    Rule(drop=("store", "verbosity", "search", *_CACHE_OPTIONS)),
                    Rule(when=When.TURNED_OFF, drop=("thinking",), add={"reasoning_effort": "none"}),
                    Rule(when=When.CONVERTED, drop=("thinking",)),
                    _GPT_OSS_EFFORTS,
                ),
            ),
            "responses": Api("/inference/v1", quirks=_FUNCTIONS_ONLY),
            "messages": Api("/inference", key_header=_BEARER),
        },
    ),
    "perplexity": Service(
        title="Perplexity",
        origin="https://api.perplexity.ai",
        hosts=("api.perplexity.ai",),
        key_env="PERPLEXITY_API_KEY",
        default_model="sonar-pro",
        may_lack_list=True,
        price_list="perplexity",
        goes_on_generating=True,
        apis={"chat": Api("", models_path="/v1/models", rules=(_MAX_TOKENS,))},
    ),
    "moonshot": Service(
        title="Moonshot",
        origin="https://api.moonshot.ai",
        hosts=("api.moonshot.ai", "api.moonshot.cn"),
        key_env="MOONSHOT_API_KEY",
        default_model="kimi-k2.7-code",
        may_lack_list=True,
        price_list="moonshotai",
        apis={
            "chat": Api(
                "/v1",
                quirks={"needs_reasoning": True},
                rules=(
                    _MAX_TOKENS,
                    Rule(values={"tool_choice": {"required": "auto"}}),
                    Rule(
                        when=When.THINKING_OFF, drop=("reasoning_effort",), add={"thinking.type": "disabled"}
                    ),
                    Rule(models=r"kimi-(?:k2\.|k[3-9]|.*thinking)", only={"temperature": (1,)}),
                ),
            ),
            "messages": Api("/anthropic", key_header=_BEARER),
        },
    ),
    "zai": Service(
        title="Z.ai",
        origin="https://api.z.ai",
        hosts=("api.z.ai",),
        key_env="ZAI_API_KEY",
        default_model="glm-5.3",
        may_lack_list=True,
        price_list="zai",
        apis={
            "chat": Api(
                "/api/paas/v4", rules=(Rule(drop=("store",)), _MAX_TOKENS, _NO_DEVELOPER, _THINKING_DISABLED)
            ),
            "messages": Api("/api/anthropic", key_header=_BEARER),
        },
    ),
    "dashscope": Service(
        title="Alibaba DashScope",
        origin="https://dashscope-intl.aliyuncs.com",
        hosts=("dashscope.aliyuncs.com", "dashscope-*.aliyuncs.com"),
        key_env="DASHSCOPE_API_KEY",
        default_model="qwen3.8-max",
        may_lack_list=True,
        goes_on_generating=True,
        apis={
            "chat": Api(
                "/compatible-mode/v1",
                quirks={"checks_history": True, "attachments": frozenset({"image", "audio"})},
                rules=(
                    _MAX_TOKENS,
                    _NO_DEVELOPER,
                    *_switch("enable_thinking"),
                    Rule(when=When.FORCED_CALL | When.THINKING_UNSAID, add={"enable_thinking": False}),
                ),
            ),
            "messages": Api("/apps/anthropic", key_header=_BEARER),
        },
    ),
    "minimax": Service(
        title="MiniMax",
        origin="https://api.minimax.io",
        hosts=("api.minimax.io", "api.minimaxi.com"),
        key_env="MINIMAX_API_KEY",
        default_model="MiniMax-M3",
        may_lack_list=True,
        price_list="minimax",
        goes_on_generating=True,
        apis={"chat": Api("/v1", rules=(_MAX_TOKENS,)), "messages": Api("/anthropic", key_header=_BEARER)},
    ),
    "ollama": Service(
        title="Ollama",
        origin="http://127.0.0.1:11434",
        self_hosted=True,
        runs_tools_on=(),
        free_on_loopback=True,
        # Its own /api/chat is used wherever that answers. The rules are for a gateway that hides it.
        apis={
            "chat": Api(
                "/v1",
                quirks={
                    "late_system": True,
                    "checks_history": True,
                    "attachments": frozenset({"image"}),
                    "reasoning_field": "reasoning",
                },
                named_choice=False,
                loosen=schemas.for_ollama,
                rules=(_MAX_TOKENS, _EFFORT_NONE, Rule(values={"reasoning_effort": _INTO_THREE})),
            )
        },
    ),
    "llamacpp": Service(
        title="llama.cpp",
        origin="http://127.0.0.1:8080",
        self_hosted=True,
        runs_tools_on=(),
        free_on_loopback=True,
        # It has Responses and Messages too, but those lose things without a word.
        apis={
            "chat": Api(
                "/v1",
                quirks={
                    "late_system": False,  # some models' templates refuse one
                    "checks_history": True,
                    "attachments": frozenset({"image", "audio"}),
                },
                named_choice=False,
                loosen=schemas.for_llamacpp,
                rules=_TEMPLATE_SWITCH,
            )
        },
    ),
    "vllm": Service(
        title="vLLM",
        origin="http://127.0.0.1:8000",
        self_hosted=True,
        runs_tools_on=(),
        apis={"chat": Api("/v1", rules=_TEMPLATE_SWITCH), "responses": Api("/v1", quirks=_FUNCTIONS_ONLY)},
    ),
    "lmstudio": Service(
        title="LM Studio",
        origin="http://127.0.0.1:1234",
        self_hosted=True,
        runs_tools_on=("responses",),
        free_on_loopback=True,
        apis={"chat": Api("/v1", rules=(_MAX_TOKENS,))},
    ),
}
