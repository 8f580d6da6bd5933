"""The public Python interface, which stays compatible."""

import inspect
import subprocess
import sys

import onceway


def test_the_public_names_are_the_tool_loop_and_its_types():
    assert onceway.__all__ == ["CallRecord", "Denied", "LoopError", "LoopResult", "run_loop"]
    assert all(getattr(onceway, name).__doc__ for name in onceway.__all__)
    assert set(onceway.__all__) <= set(dir(onceway))
    assert not hasattr(onceway, "Transcript")


def test_the_loop_keeps_its_parameters():
    assert list(inspect.signature(onceway.run_loop).parameters) == [
        *("prompt", "tools", "model", "base_url", "token", "options", "until"),
        *("max_requests", "max_calls", "max_request_bytes", "max_reply_bytes", "silence"),
    ]


def loaded_by(module):
    program = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_importing_the_package_loads_nothing_else():
    assert not loaded_by("onceway") & {"aiohttp", "asyncio", "msgspec", "onceway._loop"}


def test_the_list_of_commands_loads_none_of_them():
    assert not loaded_by("onceway._cli.main") & {"aiohttp", "asyncio", "msgspec", "onceway._app.context"}


def test_importing_the_decoder_loads_no_server_store_or_http_library():
    loaded = loaded_by("onceway.toolcalls")
    assert not loaded & {"aiohttp", "asyncio", "http", "ssl", "sqlite3", "psycopg", "urllib.request"}
    ours = {name.split(".")[1] for name in loaded if name.startswith("onceway.")}
    assert ours == {"toolcalls", "_toolcalls", "_core"}


def test_asking_whether_the_runtime_is_installed_loads_none_of_it():
    assert not loaded_by("onceway._providers.local") & {
        "xllamacpp",
        "gguf",
        "huggingface_hub",
        "jinja2",
        "numpy",
    }
