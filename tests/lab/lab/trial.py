"""One scenario's loop: break, diagnose, apply the first fix, and see it work."""

import re
from dataclasses import dataclass, field

from .inside import Outcome
from .sandbox import Sandbox
from .scenario import Scenario
from .vdiag import Report, Vdiag


@dataclass
class Result:
    scenario: Scenario
    # Why the scenario did not pass; empty if it did.
    problem: str = ""
    # What vdiag was given, and what it made of that.
    text: str = ""
    outcome: str = ""
    rules: list[str] = field(default_factory=list)
    fix: str = ""
    runs: list[Outcome] = field(default_factory=list)


class Failed(Exception):
    pass


def spell(change: Report) -> str:
    name, to = change["spelled"], change["to"]
    if to is None:
        return f"no `{name}`"
    if to == "true":
        return f"`{name}`"
    return f"`{name}{' ' if name.startswith('-') else '='}{to}`"


@dataclass
class Trial:
    sandbox: Sandbox
    vdiag: Vdiag
    result: Result

    def start(self, launch: str) -> Outcome:
        outcome = self.sandbox.run(self.result.scenario.job(launch))
        self.result.runs.append(outcome)
        if outcome.limit:
            raise Failed(f"`{launch}` passed the limit of {outcome.limit}")
        return outcome

    def expect_quiet(self, log: str, launch: str) -> Report:
        report = self.vdiag.report(log, f"--launch={launch}")
        if report["outcome"] not in ("ok", "unknown"):
            raise Failed(f"false alarm on a run that worked: {report['diagnoses'][0]['rule']}")
        return report

    def stay_quiet(self) -> None:
        scenario = self.result.scenario
        run = self.start(scenario.launch)
        if not (scenario.stop["at"] in run.log if "at" in scenario.stop else run.worked):
            raise Failed("the healthy launch did not work")
        self.result.text = run.log
        self.result.outcome = self.expect_quiet(run.log, scenario.launch)["outcome"]

    def corrected_launch(self, broken: Outcome) -> str:
        result, scenario = self.result, self.result.scenario
        if scenario.ask == "check":
            report = self.vdiag.report(scenario.launch, "check", "-", f"--vllm={self.sandbox.environment.vllm}")
        else:
            result.text = broken.response if scenario.ask == "response" else broken.log
            report = self.vdiag.report(result.text, f"--launch={scenario.launch}")
        result.outcome = report["outcome"]
        if not report["diagnoses"]:
            raise Failed("vdiag found nothing")
        # `check` prints one launch that mends all that it found.
        roots = [diagnosis for diagnosis in report["diagnoses"] if diagnosis["role"] == "root"]
        # An unknown outcome is explained first, and the warning that the scenario is about follows.
        first = int(report["outcome"] == "unknown" and len(report["diagnoses"]) > 1)
        found = roots if scenario.ask == "check" else report["diagnoses"][first : first + 1]
        result.rules = [diagnosis["rule"] for diagnosis in found]
        fixes = [fix for diagnosis in found for fix in diagnosis["fixes"][:1]]
        result.fix = ", ".join(spell(change) for fix in fixes for change in fix["changes"])
        if re.search("<[a-z ]+>", result.fix):
            raise Failed("it has a blank that only the user can fill")
        launch = report.get("launch") if scenario.ask == "check" else fixes and fixes[0].get("launch")
        if launch:
            return str(launch["text"])
        if fixes and not result.fix and (command := fixes[0].get("command")):
            result.fix = f"first run `{command}`"
            # Its output, which may be a secret, is no part of the log.
            return f"{{ {command}; }} >/dev/null\n{scenario.launch}"
        raise Failed("the first fix has nothing to run")

    def mend(self) -> None:
        scenario = self.result.scenario
        broken = self.start(scenario.launch)
        if scenario.shows not in broken.log + broken.response:
            raise Failed(f"the launch did not show `{scenario.shows}`")
        launch = self.corrected_launch(broken)
        mended = self.start(launch)
        if not mended.worked or scenario.shows in mended.log:
            raise Failed(f"the corrected launch did not cure it: `{launch}`")
        self.expect_quiet(mended.log, launch)


def attempt(scenario: Scenario, sandbox: Sandbox, vdiag: Vdiag) -> Result:
    trial = Trial(sandbox, vdiag, Result(scenario))
    try:
        if scenario.is_healthy:
            trial.stay_quiet()
        else:
            trial.mend()
    except Failed as failure:
        trial.result.problem = str(failure)
    return trial.result
