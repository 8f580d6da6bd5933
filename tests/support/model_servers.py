"""The real llama.cpp and Ollama on free ports, each with one thread and the embedded model's file."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from onceway._providers import local
from onceway._providers.local.source import locate
from tests.support.needs import need

# The model's own format, in Ollama's language for templates.
_MODELFILE = '''FROM %s
PARAMETER num_thread 1
PARAMETER temperature 0
PARAMETER stop <|end_of_text|>
TEMPLATE """{{ if or .System .Tools }}<|start_of_role|>system<|end_of_role|>{{ .System }}{{ if .Tools }}
You may call these tools:
<tools>
{{ range .Tools }}{{ json . }}
{{ end }}</tools>

Write each call like this:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>{{ end }}<|end_of_text|>
{{ end }}{{ range .Messages }}{{ if eq .Role "user" }}<|start_of_role|>user<|end_of_role|>{{ .Content }}<|end_of_text|>
{{ else if eq .Role "assistant" }}<|start_of_role|>assistant<|end_of_role|>{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|end_of_text|>
{{ else if eq .Role "tool" }}<|start_of_role|>user<|end_of_role|><tool_response>
{{ .Content }}
</tool_response><|end_of_text|>
{{ end }}{{ end }}<|start_of_role|>assistant<|end_of_role|>"""
'''  # noqa: E501
_THOUGHT = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"


@contextmanager
def llamacpp(folder, window):
    """Yields its `base_url`."""
    program, port = _program("llama-server"), _free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--offline", "--no-ui", "-t", 1, "-np", 1, "--temp", 0]
    with _running(
        [program, "-m", _model(), "-a", "granite", "-c", window, *options], {}, port, folder
    ) as url:
        yield url


@contextmanager
def ollama(folder):
    """With its default window. Its model `thinker` is `granite` with a made-up place for reasoning."""
    program, port = _program("ollama"), _free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    plain = _MODELFILE % _model()
    thinker = plain.replace("assistant<|end_of_role|>{{", "assistant<|end_of_role|>" + _THOUGHT + "{{")
    with _running([program, "serve"], env, port, folder) as url:
        for name, text in {"granite": plain, "thinker": thinker}.items():
            (folder / "Modelfile").write_text(text)
            subprocess.run([program, "create", name], cwd=folder, env=env, check=True, capture_output=True)
        yield url
    shutil.rmtree(folder / ".ollama")  # its copy of the model


def _program(name):
    found = shutil.which(name, path=os.environ.get("ONCEWAY_SERVER_PATH"))
    return need(found, f"{name}, which scripts/soak installs with micromamba")


def _model():
    need(local.installed(), "the extra `local`")
    from onceway._providers.local import download

    source = locate("ibm-granite/granite-4.0-350m", Path(), os.environ)
    download.ensure(source.repository, source.path)
    return source.path


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command, env, port, folder):
    url, log = f"http://127.0.0.1:{port}/v1", folder / "log"
    with log.open("wb") as out:
        server = psutil.Popen([*map(str, command)], env=env, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while not _lists_models(url):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


def _lists_models(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{url}/models", timeout=5):
        return True
    return False
