"""Running the `lossforge` command against a service that the test owns."""

import json
import subprocess
import sys

from tests.support.servers import clean_environment
from tests.support.service import SCRIPTS


def reaching(service):
    """The environment of a user on the service's machine, who has set no key."""
    return {"LOSSFORGE_URL": service.url, "LOSSFORGE_DATA_DIR": str(service.data_dir)}


class Command:
    def __init__(self, directory, environment):
        assert "LOSSFORGE_URL" in environment, "the default port may be someone else's"
        self.directory = directory
        self.environment = clean_environment() | environment

    def start(self, *words, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [SCRIPTS / "lossforge", *map(str, words)]
        return subprocess.Popen(command, cwd=self.directory, env=self.environment, encoding="utf-8", **streams)

    def __call__(self, *words, status=0, input=""):
        with self.start(*words) as process:
            out, errors = process.communicate(input)
        assert process.returncode == status, f"{out}\n{errors}"
        assert "Traceback" not in errors
        return subprocess.CompletedProcess(words, status, out, errors)

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)


def packages_loaded_by(code):
    script = f"import sys\n{code}\nprint(*{{name.partition('.')[0] for name in sys.modules}}, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=clean_environment())
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())
