"""What every method must do on simulated groups."""

import sczoo
from sczoo.checks.check_method import RECOVERED, separated_groups

METHODS = sczoo.list_methods()


def installs_packages(name):
    """Such images take too long for `make test`, and are left to `make test-packages`."""
    return "_installer/install.sh" in METHODS[name].source.files


def assert_recovers_groups(name, out):
    manifest = METHODS[name].manifest
    task = manifest.tasks[0]
    choice = sczoo.Choice(name, params=manifest.check_params)
    outcome = sczoo.run(
        sczoo.Request(methods=[choice], data=[separated_groups()], task=task, out=out)
    )
    (run,) = outcome.runs
    assert run.status == "ok", f"{run.cause}\n{run.log()}"

    score = outcome.results.scores()["ari" if task == "cluster" else "acc"][0]
    if manifest.family == "control":
        assert abs(score) < 0.05, score
    else:
        assert score > RECOVERED, score
        assert "collapsed" not in run.info().get("notice", "")
