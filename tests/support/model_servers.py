"""The real llama.cpp and Ollama on free ports, each with one thread and the embedded model's file."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from onceway._providers import local
from onceway._providers.local.source import locate
from tests.support.needs import need
from tests.support.servers import free_port, installed, running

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
    program, port = installed("llama-server"), free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--offline", "--no-ui", "-t", 1, "-np", 1, "--temp", 0]
    command = [program, "-m", _model(), "-a", "granite", "-c", window, *options]
    with running(command, {}, port, folder, ready="/v1/models") as origin:
        yield f"{origin}/v1"


@contextmanager
def ollama(folder):
    """With its default window. Its model `thinker` is `granite` with a made-up place for reasoning."""
    program, port = installed("ollama"), free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    plain = _MODELFILE % _model()
    thinker = plain.replace("assistant<|end_of_role|>{{", "assistant<|end_of_role|>" + _THOUGHT + "{{")
    with running([program, "serve"], env, port, folder, ready="/v1/models") as origin:
        for name, text in {"granite": plain, "thinker": thinker}.items():
            (folder / "Modelfile").write_text(text)
            subprocess.run([program, "create", name], cwd=folder, env=env, check=True, capture_output=True)
        yield f"{origin}/v1"
    shutil.rmtree(folder / ".ollama")  # its copy of the model


def _model():
    need(local.installed(), "the extra `local`")
    from onceway._providers.local import download

    source = locate("ibm-granite/granite-4.0-350m", Path(), os.environ)
    download.ensure(source.repository, source.path)
    return source.path
