import pytest

from onceway._app.context import Context
from onceway._core.errors import Problem
from tests.support.clock import FakeClock

WORK = '[providers.work]\nkind = "openai"\nbase_url = "http://127.0.0.1:9/v1"\n'
SITE = '[providers.mine]\nkind = "deepseek-web"\n'


@pytest.fixture
def load(tmp_path):
    def load(text=None, *, dotenv=None, env_file=None, **environ):
        for name, content in {"config.toml": text, ".env": dotenv, "more.env": env_file}.items():
            if content is not None:
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        given = tmp_path / "more.env" if env_file else None
        return Context({"ONCEWAY_HOME": str(tmp_path), **environ}, FakeClock(), given).config

    return load


def as_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def test_files_with_a_bom_and_crlf_give_the_same_config(load):
    text, dotenv = f"port = 1\n{WORK}{SITE}", "PORT=2\nPROVIDER_MIN_INTERVAL=5\n"
    clean = load(text, dotenv=dotenv)
    assert load(as_on_windows(text), dotenv=as_on_windows(dotenv)) == clean
    assert (clean.port, clean.providers["mine"].min_interval) == (2, 5)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            WORK + "tols = 1",
            ["`providers.work.tols` is not a setting", "Did you mean `tools`", "api_key_env"],
        ),
        (WORK + 'tools = "xml"', ["`providers.work.tools` must be one of", '"hermes"']),
        (WORK + 'repair = "yes"', ["`providers.work.repair` must be true or false"]),
        (WORK + 'models = "m1"', ["`providers.work.models` must be a list"]),
        (WORK + "models = [1]", ["`providers.work.models[0]` must be text"]),
        (WORK + 'budget.cost_per_day = "lots"', ["`providers.work.budget.cost_per_day` must be an amount"]),
        (WORK + "budget.per_day = 1", ["`providers.work.budget.per_day` is not", "cost_per_month"]),
        (
            SITE + "budget.http_per_day = 0",
            ["`providers.mine.budget.http_per_day`", "at least 1 and at most 2000"],
        ),
        (SITE + "budget.http_per_day = 5", ["`http_per_day` (5) must be at least `http_per_hour`"]),
        (SITE + SITE.replace("mine", "second"), ["A site takes one account"]),
        ('[providers.work]\nkind = "openai"', ["`providers.work.base_url` is missing"]),
        ('[providers.work]\nkind = "opnai"', ["`providers.work.kind` must be one of", '"openai"']),
        ('[providers]\nkind = "openai"', ["Give each provider a name"]),
        ('[providers."a b"]\nkind = "local"', ["`providers.a b`", "letters"]),
        (WORK + 'default_model = "m1"', ["`default_model` belongs above the file's first table"]),
        ("prot = 1", ["`prot` is not a setting", "Did you mean `port`"]),
        ("port = 70000", ["`port` must be a whole number"]),
        ("port = ", ["not valid TOML", "end of document"]),
        ("port =\u00a01", ["line 1, column 7", "no-break space"]),
        ("host = “localhost”", ["left double quotation mark"]),
        (f"```toml\n{WORK}```", ["backticks"]),
        (WORK.encode("utf-16"), ["not UTF-8"]),
        (WORK.replace("127.0.0.1", "example.test"), ["plain http only on loopback", "allow_http = true"]),
        (SITE + 'base_url = "http://example.test"\nallow_http = true', ["allow_http"]),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(load, text, said):
    with pytest.raises(Problem) as caught:
        load(text)
    assert [part for part in ["config.toml", *said] if part not in str(caught.value)] == []


def test_allow_http_lets_an_openai_provider_leave_loopback(load):
    assert "work" in load(WORK.replace("127.0.0.1", "example.test") + "allow_http = true").providers


def test_the_environment_wins_over_env_files_and_they_over_the_config(load):
    text, home, given = SITE + "min_interval = 1", "PROVIDER_MIN_INTERVAL=2", "PROVIDER_MIN_INTERVAL=3"
    found = [
        load(text),
        load(text, dotenv=home),
        load(text, env_file=given),
        load(text, env_file=given, PROVIDER_MIN_INTERVAL="4"),
    ]
    assert [each.providers["mine"].min_interval for each in found] == [1, 2, 3, 4]


def test_host_and_port_count_only_in_a_file(load):
    assert (load("", HOST="laptop", PORT="1").host, load("", PORT="1").port) == ("127.0.0.1", 8000)
    assert load("", dotenv="HOST=localhost\nPORT=9000", PORT="1").port == 9000


def test_other_names_never_stop_start_up(load):
    dotenv = (
        "API_AUTH=token\nCHATGPT_ENABLED=1\nnot a line\nEMPTY\nQWEN_MODELS={oops\nTOOLCALL_FORMAT_REPAIR=\n"
    )
    assert list(load(WORK, dotenv=dotenv).providers) == ["work"]


def test_variables_turn_providers_on_and_off_and_set_their_limits(load):
    names = {
        "DEEPSEEK_MAX_CHATS_PER_DAY": "9",
        "MINE_MAX_HTTP_PER_HOUR": "7",
        "CONVERSATION_MAX_REPLIES": "99",
    }
    config = load(WORK + SITE, WORK_ENABLED="0", QWEN_ENABLED="true", QWEN_RENEW_SESSION="1", **names)
    assert {name: each.kind for name, each in config.providers.items()} == {
        "mine": "deepseek-web",
        "qwen": "qwen-web",
    }
    mine, qwen = config.providers.values()
    assert (mine.budget.chats_per_day, mine.budget.http_per_hour, qwen.budget.chats_per_day) == (9, 7, 6)
    assert (qwen.budget.replies, qwen.renew_session) == (99, True)


@pytest.mark.parametrize(
    "variable", ["MINE_ENABLED", "DEEPSEEK_MAX_HTTP_PER_DAY", "CONVERSATION_MAX_REPLIES"]
)
@pytest.mark.parametrize("value", ["many", "99999"])
def test_a_bad_variable_is_named(load, variable, value):
    with pytest.raises(Problem, match=variable):
        load(SITE, **{variable: value})


def test_without_a_config_only_apis_are_offered(load):
    assert list(load().providers) == ["local"]
    assert list(load(DEEPSEEK_API_KEY="sk-1").providers) == ["deepseek-api", "local"]
    assert list(load(WORK, DEEPSEEK_API_KEY="sk-1").providers) == ["work"]
