"""Tests of scripts/score.py. `make test-scripts` runs them; VDIAG names the binary."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from scoring.labels import KINDS, parse_label
from scoring.measures import grade
from scoring.patterns import ChangePattern
from scoring.reports import Change, Diagnosis, Report

ROOT = Path(__file__).resolve().parent.parent
VDIAG = os.environ.get("VDIAG", str(ROOT / "target/debug/vdiag"))
MANUAL_LABEL = (ROOT / "docs/scoring.md").read_text().split("```toml\n")[1].split("```")[0]
KV_CACHE_LOG = (
    "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens "
    "that can be stored in KV cache (3664).\n"
)


class Patterns(unittest.TestCase):
    def test_a_pattern_matches_only_the_changes_that_it_describes(self) -> None:
        for text, new, expected in [
            ("x", "1", True),
            ("x", None, False),
            ("y", "1", False),
            ("X_SPELLED", "1", True),
            ("x removed", None, True),
            ("x removed", "1", False),
            ("x lower", "7", True),
            ("x lower", "8", False),
            ("x higher", "9", True),
            ("x <= 4", "4", True),
            ("x < 4", "4", False),
            ("x > 0.9", "0.85", False),
            ("x >= 16g", "16384Mi", True),
            ("x >= 16g", "<size>", False),
            ("x = FP8", "fp8", True),
            ("x = 1", "1.0", True),
            ("x = 1", "2", False),
            ("x >= 4.51.0", ">=4.40", True),
            ("x >= 5.0", ">=4.57", False),
            ("x < 4.54", "<=4.53.3", True),
            ("x < 4.54", "<=4.54", False),
            ("x < 5", ">=4", False),
        ]:
            with self.subTest(pattern=text, new=new):
                self.assertEqual(ChangePattern.parse(text).matches(Change("x", new, "8", "X_SPELLED")), expected)

    def test_an_automatic_context_counts_as_a_lower_one(self) -> None:
        change = Change("--max-model-len", "auto")
        self.assertTrue(ChangePattern.parse("--max-model-len <= 100").matches(change))
        self.assertFalse(ChangePattern.parse("--max-model-len higher").matches(change))


class Measures(unittest.TestCase):
    RIGHT = Diagnosis("vllm/a", "kv-cache", "high", KV_CACHE_LOG.strip(), [[Change("--max-model-len", "3584", "4096")]])

    def missed(self, label: str, report: Report) -> set[str]:
        return {measure for measure, passed in grade(parse_label(Path(), label), report).items() if not passed}

    def test_each_mistake_misses_its_own_measures(self) -> None:
        right, fix = self.RIGHT, self.RIGHT.first_fix
        for diagnosis, expected in [
            (right, set()),
            (replace(right, line="Engine core initialization failed"), {"line", "cause", "sure"}),
            (replace(right, kind="disk"), {"cause", "sure"}),
            (replace(right, kind="disk", confidence="low"), {"cause", "named"}),
            (replace(right, fixes=[[], fix]), {"fix"}),
            (replace(right, fixes=[[Change("--max-model-len", "16")]]), {"fix"}),
            (replace(right, fixes=[[*fix, Change("--dtype", "half", "half")]]), {"fix"}),
            (replace(right, fixes=[fix + [Change(name, "1") for name in "abcd"]]), {"fix"}),
            (replace(right, fixes=[fix, [Change("--gpu-memory-utilization", "0.8", "0.9")]]), {"harmless"}),
        ]:
            with self.subTest(diagnosis=diagnosis):
                self.assertEqual(self.missed(MANUAL_LABEL, Report("failed", [diagnosis])), expected)

    def test_a_failure_called_ok_gets_no_credit_for_its_warning(self) -> None:
        missed = self.missed(MANUAL_LABEL, Report("ok", [self.RIGHT]))
        self.assertEqual(missed, {"outcome", "line", "cause", "named", "fix"})

    def test_rule_along_and_or_outcome(self) -> None:
        label = 'outcome = "stalled"\nor_outcome = ["failed"]\nrule = "vllm/b"\nfixes = ["--max-model-len"]\n'
        report = Report("failed", [self.RIGHT])
        self.assertEqual(self.missed(label + 'along = ["--dtype"]', report), {"cause", "sure", "fix"})
        self.assertEqual(self.missed(label.replace("/b", "/a"), report), set())

    def test_a_healthy_log(self) -> None:
        label = 'outcome = "ok"\nwarnings = ["kv-cache"]'
        self.assertEqual(self.missed(label, Report("ok", [self.RIGHT])), set())
        self.assertEqual(self.missed(label, Report("unknown")), {"outcome", "warned"})
        self.assertEqual(self.missed(label, Report("failed", [self.RIGHT])), {"outcome", "quiet"})

    def test_the_kinds_are_those_of_the_manual(self) -> None:
        section = (ROOT / "docs/report.md").read_text().split("\n## Kinds")[1].split("\n## ")[0]
        self.assertCountEqual(KINDS, re.findall(r"^\| `(.+?)`", section, re.MULTILINE))


class Command(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write("logs/a.log", KV_CACHE_LOG)
        self.write("logs/a.toml", MANUAL_LABEL)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def run_score(self, *args: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, str(ROOT / "scripts/score.py"), "--vdiag", VDIAG, *args]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def figures(self, *args: str) -> dict[str, str]:
        done = self.run_score(*args)
        self.assertEqual(done.returncode, 0, done.stderr)
        header, _, row = (re.findall(r"[^\s|]+", line) for line in done.stdout.splitlines())
        return dict(zip(header[1:], row[1:], strict=True))

    def assert_refused(self, message: str, *args: str) -> None:
        done = self.run_score(*args)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(message, done.stderr)

    def test_the_manuals_label_passes_also_as_windows_saves_it(self) -> None:
        measures = ["outcome", "line", "cause", "named", "sure", "fix", "harmless"]
        expected = {"logs": "1"} | dict.fromkeys(measures, "1/1")
        self.assertEqual(self.figures("logs"), expected)
        self.write("logs/a.toml", "\ufeff" + MANUAL_LABEL.replace("\n", "\r\n"))
        self.assertEqual(self.figures("logs"), expected)

    def test_the_corpus_is_the_default(self) -> None:
        figures, logs = self.figures(), len(list((ROOT / "corpus").rglob("*.log")))
        self.assertEqual(figures["outcome"], f"{logs}/{logs}")
        self.assertRegex(figures["cause"], r"^(\d+)/\1$")

    def test_custom_rules_are_measured(self) -> None:
        self.write("rules/own.toml", (ROOT / "docs/rules.md").read_text().split("```toml\n")[1].split("```")[0])
        self.write("logs/a.log", "gateway refuses a context of 8192 tokens; the quota is 5000\n")
        self.write("logs/a.toml", 'outcome = "failed"\nrule = "acme/context-over-quota"')
        self.assertEqual(self.figures("logs")["cause"], "0/1")
        self.assertEqual(self.figures("logs", "--rules", "rules")["cause"], "1/1")
        self.assertIn("a.log: missed outcome, cause", self.run_score("logs", "--misses").stdout)

    def test_a_bad_label_is_named_with_its_fault(self) -> None:
        for label, message in [
            ("", "`outcome` is missing"),
            ("outcome = failed", "Invalid value (at line 1"),
            ("outcome = 1", "`outcome` must be a string"),
            ('outcome = "crashed"', "unknown outcome `crashed`"),
            ('outcome = "failed"\nkind = ["disk"]', "unknown key `kind`"),
            ('outcome = "failed"\nkinds = "disk"', "`kinds` must be a list"),
            ('outcome = "failed"\nroot = [""]', "`root` must be a list of non-empty strings"),
            ('outcome = "failed"\nkinds = ["oom"]', "unknown kind `oom`"),
            ('outcome = "failed"\nfixes = ["--port=80"]', "`--port=80` must be `NAME`"),
            ('outcome = "failed"\nfixes = ["--port > many"]', "`--port > many` must compare with a number"),
            ('outcome = "failed"\nalong = ["--port"]', "`along` needs `fixes`"),
            ('outcome = "ok"\nkinds = ["disk"]', "`kinds` describes a failure"),
        ]:
            with self.subTest(label=label):
                self.write("logs/a.toml", label)
                self.assert_refused(f"a.toml: {message}", "logs")

    def test_other_bad_input_is_an_error_not_a_low_score(self) -> None:
        self.write("rules/own.toml", "format = 2\n")
        self.assert_refused("own.toml:1", "logs", "--rules", "rules")
        self.assert_refused("cannot run ./absent", "logs", "--vdiag", "./absent")
        self.assert_refused("absent is not a directory", "absent")
        self.assert_refused("its log, own.log, is missing", "rules")
        self.write("logs/b.log", KV_CACHE_LOG)
        self.assert_refused("its label, b.toml, is missing", "logs")
