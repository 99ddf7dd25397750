"""The sources on the runner's own machine, and what the Action makes of them."""

import json
import re

import jsonschema

from runner import ACTION, FAILED, HEALTHY, OWN_RULES, ROOT, Job

DEGRADED = HEALTHY + 'INFO:     10.0.0.1:5000 - "POST /v1/completions HTTP/1.1" 400 Bad Request\n'
MANIFEST = """\
services:
  llm:
    image: vllm/vllm-openai:v0.10.2
    command:
      - --model=org/model
      - --max-model-length=4096
"""


class Files(Job):
    def test_a_failing_log_gets_its_cause_and_fix(self) -> None:
        self.write("deploy.log", FAILED)
        self.write("serve.sh", "vllm serve org/model --max-model-len 4096\n")
        result = self.action(logs="deploy.log", launch="@serve.sh")
        self.assertEqual(result.status, 0, result.log)
        self.assertEqual([command.name for command in result.commands], ["error"])
        self.assertIn("deploy.log:1: ValueError", result.messages("error"))
        self.assertIn("+ --max-model-len 3584", result.messages("error"))
        self.assertIn("```diff\n- --max-model-len 4096\n+ --max-model-len 3584\n```", result.summary)
        self.assertIn("vllm serve org/model --max-model-len 3584", result.summary)
        root = result.report["diagnoses"][0]
        outputs = [result.outputs[name] for name in ("outcome", "kind", "rule", "summary")]
        self.assertEqual(outputs, ["failed", "kv-cache", root["rule"], root["title"]])
        self.assertEqual(self.github.requests, [])

    def test_a_healthy_log_raises_no_alarm(self) -> None:
        self.write("deploy.log", HEALTHY)
        result = self.action(logs="deploy.log", fail_on="warning")
        self.assertEqual((result.status, result.commands), (0, []))
        self.assertEqual([result.outputs[name] for name in ("outcome", "kind", "rule")], ["ok", "", ""])

    def test_the_status_follows_fail_on(self) -> None:
        for log, fail_on, status, level in [
            (FAILED, "failed", 1, "error"),
            (DEGRADED, "failed", 0, "warning"),
            (DEGRADED, "degraded", 1, "warning"),
            ("a shopping list\n", "never", 0, "notice"),
            ("a shopping list\n", "failed", 2, "notice"),
        ]:
            with self.subTest(log=log, fail_on=fail_on):
                self.write("deploy.log", log)
                result = self.action(logs="deploy.log", fail_on=fail_on)
                self.assertEqual((result.status, [command.name for command in result.commands]), (status, [level]))

    def test_globs_folders_and_odd_names(self) -> None:
        for name in ("a.log", "b [1].log", "out/c.log", "out/deep/d.log", "out/e.txt", "-f.txt"):
            self.write(name, FAILED)
        for logs, sources in [
            ("*.log", "a.log, b [1].log"),
            ("b [1].log\n\n  -f.txt\n", "b [1].log, -f.txt"),
            ("out/**/*.log\nout/c.log", "out/c.log, out/deep/d.log"),
            ("*/*.{log,txt}", "out/c.log, out/e.txt"),
            ("out", "out"),
            ("~/w/a.*", f"{self.workspace}/a.log"),
        ]:
            with self.subTest(logs=logs):
                self.assertEqual(self.action(logs=logs).report["source"], sources)

    def test_a_missing_or_binary_file_is_noted_beside_the_others(self) -> None:
        self.write("a.log", FAILED)
        self.write("a.core", "\x7fELF" + "\0" * 100)
        result = self.action(logs="a.*\nb.log")
        self.assertIn("a.core: not read", result.summary)
        self.assertEqual(result.outputs["outcome"], "failed")
        self.assertIn("no file matches `b.log`", result.summary)

    def test_bad_inputs_are_named(self) -> None:
        self.write("a.log", FAILED)
        self.write("empty.log", "")
        for inputs, phrase in [
            ({"logs": "out/*.log"}, "no file matches `out/*.log`"),
            ({"logs": "a[.log"}, "`logs`: `a[.log`"),
            ({"logs": "empty.log"}, "2>&1"),
            ({"logs": "a.log", "fail_on": "true"}, "`fail-on` is `true`"),
            ({"logs": "a.log", "launch": "@absent.sh"}, "absent.sh"),
            ({"logs": "a.log", "rules": "absent"}, "absent"),
            ({"logs": "a.log", "check": "a.yaml"}, "`logs` and `check` do not go together"),
            ({"pod": "a", "selector": "b=c"}, "not both"),
            ({"check": "a.log", "vllm": "newest"}, "`newest` is not a vLLM release"),
            ({"check": "a.log", "gpu_memory": "plenty"}, "`gpu-memory`: give a size"),
            ({"check": "a.log", "model_config": "absent.json"}, "absent.json"),
        ]:
            with self.subTest(inputs=inputs):
                self.assert_unable(self.action(**inputs), phrase)

    def test_extra_rules_are_used(self) -> None:
        self.write("a.log", "EchoError: it said a and then b\n")
        self.assertEqual(self.action(logs="a.log", rules=OWN_RULES).outputs["rule"], "own/echo")

    def test_a_manifest_is_checked_on_its_line(self) -> None:
        self.write("deploy/compose.yaml", MANIFEST)
        result = self.action(check="deploy/compose.yaml", fail_on="failed")
        self.assertEqual((result.status, result.outputs["kind"]), (1, "argument"), result.log)
        self.assertLessEqual({("file", "deploy/compose.yaml"), ("line", "6")}, result.commands[0].properties.items())
        self.assertIn("      - --max-model-len=4096", result.summary)

    def test_a_check_tells_whether_the_model_fits(self) -> None:
        # 32 layers of 8 heads of 128 take 128 KiB for each token, and so 16 GiB for this context.
        config = {"model_type": "llama", "num_key_value_heads": 8, "max_position_embeddings": 131072}
        self.write("model/config.json", json.dumps(config))
        self.write("serve.sh", "vllm serve /models/current\n")
        inputs = {"check": "serve.sh", "vllm": "0.30.0", "model_config": "model", "fail_on": "failed"}
        large = self.action(gpu_memory="48", **inputs)
        self.assertEqual((large.status, large.outputs["fit"], large.outputs["max-context"]), (0, "fits", "131072"))
        small = self.action(gpu_memory="20", **inputs)
        self.assertEqual((small.status, small.outputs["fit"], small.outputs["kind"]), (1, "no", "kv-cache"), small.log)
        self.assertIn(int(small.outputs["max-context"]), range(30_000, 60_000))
        unknown = self.action(check="serve.sh", gpu="L4")
        self.assertEqual([unknown.outputs[name] for name in ("outcome", "fit", "max-context")], ["ok", "", ""])

    def test_the_worst_launch_of_a_folder_sets_the_outputs(self) -> None:
        self.write("deploy/a.sh", "vllm serve Qwen/Qwen3-0.6B\n")
        self.write("deploy/b.sh", "vllm serve Qwen/Qwen3-32B\n")
        result = self.action(check="deploy", gpu="L4", fail_on="failed")
        self.assertEqual((result.status, result.outputs["fit"]), (1, "no"), result.log)

    def test_every_report_of_the_corpus_fits_the_schema(self) -> None:
        validator = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))
        logs = sorted(ROOT.glob("corpus/**/*.log"))
        self.assertTrue(logs)
        for log in logs:
            with self.subTest(log=log.name):
                validator.validate(self.action(logs=str(log)).report)


class Gathered(Job):
    def test_a_container_is_read_with_its_launch(self) -> None:
        state = {"Status": "exited", "ExitCode": 1}
        config = {"Image": "vllm/vllm-openai:v0.10.2", "Cmd": ["--model", "org/model", "--max-model-len", "4096"]}
        self.write("inspect", json.dumps([{"Id": "1", "Name": "/llm", "State": state, "Config": config}]))
        self.write("log", FAILED)
        self.tool("docker", 'case "$*" in *logs*) cat log ;; *inspect*llm) cat inspect ;; *) exit 1 ;; esac')
        result = self.action(container="llm")
        self.assertEqual(result.outputs["kind"], "kv-cache", result.log)
        self.assertIn("docker run", result.summary)

    def test_pods_are_read_by_name_or_label(self) -> None:
        spec = {"containers": [{"name": "llm", "image": "vllm/vllm-openai:v0.10.2"}]}
        status = {"containerStatuses": [{"name": "llm", "state": {"terminated": {"exitCode": 1}}}]}
        pod = {"kind": "Pod", "metadata": {"name": "llm-0", "namespace": "serving"}, "spec": spec, "status": status}
        self.write("pod", json.dumps(pod))
        self.write("pods", json.dumps({"kind": "List", "items": [pod]}))
        self.write("log", FAILED)
        self.tool(
            "kubectl",
            """case "$*" in *serving*) ;; *) exit 1 ;; esac
            case "$*" in
              *logs*) cat log ;;
              *events*) echo '{"items":[]}' ;;
              *app=llm*) cat pods ;;
              *) cat pod ;;
            esac""",
        )
        for inputs in ({"pod": "llm-0"}, {"selector": "app=llm"}):
            result = self.action(namespace="serving", **inputs)
            self.assertEqual(result.outputs["kind"], "kv-cache", result.log)

    def test_a_container_that_never_started_does_not_hide_the_log(self) -> None:
        self.tool("docker", "echo 'No such container: llm' >&2; exit 1")
        self.assert_unable(self.action(container="llm"), "No such container")
        self.write("a.log", FAILED)
        result = self.action(container="llm", logs="a.log")
        self.assertEqual(result.outputs["kind"], "kv-cache")
        self.assertIn("No such container", result.summary)


class Definition(Job):
    def test_no_expression_is_pasted_into_a_script(self) -> None:
        for step in ACTION["runs"]["steps"]:
            self.assertNotIn("${{", step.get("run", ""))

    def test_every_input_is_passed_on_and_documented(self) -> None:
        passed = {pair for step in ACTION["runs"]["steps"] for pair in step.get("env", {}).items()}
        for name in ACTION["inputs"]:
            self.assertIn((f"INPUT_{name.upper().replace('-', '_')}", f"${{{{ inputs.{name} }}}}"), passed)
        rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/action.md").read_text(), re.MULTILINE)
        self.assertEqual(set(re.findall("`(.*?)`", " ".join(rows))), {*ACTION["inputs"], *ACTION["outputs"]})
