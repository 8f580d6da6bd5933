"""The mock and the gateways as processes on loopback, and what each has used. Linux only."""

import json
import os
import platform
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent.absolute()
TOKEN = "sk-bench-local"
START_SECONDS = 180
# Each of these is otherwise fetched from the internet.
LITELLM_LOCAL = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    keepalive_requests 1000000;
    client_body_temp_path nginx; proxy_temp_path nginx; fastcgi_temp_path nginx;
    uwsgi_temp_path nginx; scgi_temp_path nginx;
    client_max_body_size 0;
    client_body_buffer_size 4m;
    upstream mock { server 127.0.0.1:%d; keepalive 64; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://mock;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }
    }
}
"""

_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Start(NamedTuple):
    seconds: float
    memory_mb: float


class Server:
    """`command` holds PORT where the port goes. `headers` are what its clients must add."""

    def __init__(self, name, command, folder, env=None, headers=None):
        self.port = free_port()
        self.name, self.url, self.headers = name, f"http://127.0.0.1:{self.port}/v1", headers or {}
        self._command = [
            each.replace("PORT", str(self.port)) if isinstance(each, str) else each for each in command
        ]
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), **(env or {})}
        self._folder, self._log = folder, folder / f"{self.port}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once it has answered a request."""
        began = time.perf_counter()
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, env=self._env, cwd=self._folder, stdout=log, stderr=log
            )
        try:
            while not self._answers():
                if self._process.poll() is not None or time.perf_counter() - began > START_SECONDS:
                    sys.exit(f"{self.name} did not start:\n{self._log.read_text()[-4000:]}")
                time.sleep(0.01)
            start = Start(time.perf_counter() - began, self.memory_mb())
            self._check_loopback()
        except BaseException:
            self.kill()
            raise
        return start

    def restart(self):
        self.kill()
        return self.start()

    def kill(self):
        if self._process.poll() is None:
            for each in self._tree():
                each.kill()
            self._process.wait()

    def cpu_ms(self):
        """From each process's CPU clock, whose id Linux makes from the pid. /proc only counts whole ticks."""
        return sum(time.clock_gettime((~each.pid << 3) | 2) for each in self._tree()) * 1e3

    def page_faults(self):
        return int(Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[7])

    def memory_mb(self, *, peak=False):
        pattern = rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+) kB"
        statuses = [Path(f"/proc/{each.pid}/status").read_text() for each in self._tree()]
        return sum(int(size) for status in statuses for size in re.findall(pattern, status)) * 1024 / 1e6

    def cap_memory(self, megabytes):
        """Past it, the system refuses the process any more."""
        psutil.Process(self._process.pid).rlimit(psutil.RLIMIT_DATA, (int(megabytes * 1e6),) * 2)

    def _tree(self):
        root = psutil.Process(self._process.pid)
        return [root, *root.children(recursive=True)]

    def _answers(self):
        message = {"role": "user", "content": f"hi {time.time_ns()}"}
        body = json.dumps({"model": "mock", "messages": [message], "max_tokens": 200}).encode()
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", **self.headers}
        try:
            with _open(
                urllib.request.Request(f"{self.url}/chat/completions", body, headers), timeout=60
            ) as reply:
                return b"word0" in reply.read()
        except OSError:
            return False

    def _check_loopback(self):
        sockets = [each for process in self._tree() for each in process.net_connections()]
        if beyond := {each.laddr.ip for each in sockets} - {"127.0.0.1"}:
            sys.exit(f"{self.name} has a socket beyond loopback, on {', '.join(beyond)}.")


class Mock(Server):
    def __init__(self, folder):
        super().__init__("direct", [Path(sys.executable), HERE / "upstream.py", "PORT"], folder)

    def posts(self, name="load"):
        with _open(f"http://127.0.0.1:{self.port}/posts/{name}") as reply:
            return json.load(reply)


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"Measured on Linux, {cores}, with Python {platform.python_version()}.\n"


@contextmanager
def scratch():
    """Beside the checkout, since a temporary folder may be in memory, where a flush costs nothing."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that no server or folder is left behind
    with tempfile.TemporaryDirectory(dir=HERE, prefix=".run-") as folder:
        yield Path(folder)


def onceway(mock, home, program=(Path(sys.executable), "-m", "onceway"), *, settings="", env=None):
    home.mkdir(parents=True, exist_ok=True)
    table = f'[providers.mock]\nkind = "openai"\nbase_url = "{mock.url}"\nmodels = ["mock"]\n'
    (home / "config.toml").write_text(table + settings)
    command = [*program, "serve", "--port", "PORT"]
    return Server(
        "onceway", command, home, {"ONCEWAY_HOME": str(home), "ONCEWAY_API_TOKEN": TOKEN, **(env or {})}
    )


def litellm(mock, folder, venv):
    model = {"model": "openai/mock", "api_base": mock.url, "api_key": "x"}
    config = {
        "model_list": [{"model_name": "mock", "litellm_params": model}],
        "general_settings": {"master_key": TOKEN},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    env = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR", "LITELLM_TELEMETRY_DISABLED": "true"}
    env |= {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_LOCAL}
    options = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", "PORT"]
    return Server("LiteLLM", [venv.absolute() / "bin/litellm", *options], folder, env)


def portkey(mock, folder, install):
    """Its server has no telemetry to turn off. Each request says where it is to go."""
    program = install.absolute() / "node_modules/@portkey-ai/gateway/build/start-server.js"
    command = ["node", "--require", HERE / "loopback.cjs", program, "--port=PORT", "--headless"]
    headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": mock.url}
    return Server("Portkey", command, folder, {"NODE_ENV": "production"}, headers)


def smg(mock, folder, venv):
    listening = ["--host", "127.0.0.1", "--port", "PORT"]
    metrics = ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
    provider = ["--backend", "openai", "--worker-urls", mock.url.removesuffix("/v1")]
    quiet = ["--disable-tokenizer-autoload", "--log-level", "error"]
    return Server(
        "SMG", [venv.absolute() / "bin/smg", "launch", *listening, *metrics, *provider, *quiet], folder
    )


def nginx(mock, folder, program):
    """The floor: it copies bytes and reads none of them."""
    config = folder / "nginx.conf"
    server = Server("nginx", [program.absolute(), "-p", folder, "-c", config, "-e", "stderr"], folder)
    config.write_text(NGINX % (mock.port, server.port))
    return server
