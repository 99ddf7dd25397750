//! What becomes of a launch's secrets, and of what only looks like one. Each `@@` is a secret.

use std::process::Command;

use super::is_well_formed;
use crate::launch::{secrets, syntax::read};

const SECRET: &str = "s3cr3t-Value";
const RANDOM: &str = "Xk39dLq2Pz81Mn4QbT7w";
const DIGEST: &str = "14f6db45aad1fcc208903a1507285baa30ab0583";

fn referenced(template: &str) -> Option<String> {
    let text = template.replace("@@", SECRET).replace("%%", RANDOM).replace("^^", DIGEST);
    let masked = crate::report::redact::masked(&text, secrets::spans(&text));
    assert!(![SECRET, RANDOM].iter().any(|secret| masked.contains(secret)), "{masked}");
    let (referenced, _) = secrets::referenced(&text)?;
    assert!(is_well_formed(read(&text).language, &referenced), "{referenced}");
    Some(referenced)
}

/// The arguments and variables that each program of a script gets.
fn run(script: &str, variables: &[(String, &str)]) -> String {
    let programs = r#"vllm() { printf '[%s]' "$@" "$HF_TOKEN"; }; docker() { vllm "$@"; }; curl() { vllm "$@"; }
        export -f vllm"#;
    let mut bash = Command::new("bash");
    bash.args(["-euc", &format!("HF_TOKEN=${{HF_TOKEN:-}}; {programs}\n{script}")]).env_remove("HF_TOKEN");
    String::from_utf8(bash.envs(variables.iter().cloned()).output().unwrap().stdout).unwrap()
}

#[test]
fn a_script_with_its_variables_set_does_what_it_did() {
    for template in [
        "vllm serve m --api-key @@ --port 1",
        "vllm serve m --api-key='@@' --hf-token \"@@\"",
        "key=@@;vllm serve m --api-key $key",
        "K=@@\nvllm serve m --api-key \"$K\"",
        "vllm serve m --api-key ${K:-@@}",
        "API_KEY=${API_KEY:-\"@@\"}\nvllm serve m --api-key $API_KEY",
        "ARGS='--api-key @@ --port 1'\nvllm serve m $ARGS",
        "ARGS=(\n  --api-key @@\n  --port 1\n)\nvllm serve m \"${ARGS[@]}\"",
        "bash -c 'vllm serve m --api-key @@'",
        "bash -c \"vllm serve m --api-key @@\"",
        "bash -c 'HF_TOKEN=@@ vllm serve m'",
        "docker run -e 'HF_TOKEN=@@' -e \"URL=https://me:@@@host/x\" vllm/vllm-openai m",
        "vllm serve m --hf-overrides '{\"token\": \"@@\"}'",
        "curl -H 'Authorization: Bearer @@' x&&vllm serve m",
        "K=@@\ncurl -H \"Authorization: Bearer ${K}\" x\nvllm serve m",
        "K='@@'\ndocker login -u me -p \"$K\" r.example\nvllm serve m",
        "docker login -u me -p @@ r.example\nvllm serve m # was --api-key @@",
    ] {
        let script = template.replace("@@", SECRET);
        let (referenced, variables) = secrets::referenced(&script).unwrap_or_else(|| panic!("{template}"));
        assert!(!referenced.contains(SECRET) && variables.len() == 1, "{referenced}");
        let variables: Vec<_> = variables.into_iter().map(|name| (name, SECRET)).collect();
        assert_eq!(run(&referenced, &variables), run(&script, &variables), "{referenced}");
        assert!(run(&script, &[]).contains(SECRET), "{script}");
    }
}

#[test]
fn each_format_has_its_own_reference() {
    let compose = |line: &str| format!("services:\n  a:\n    image: vllm\n    {line}\n");
    let pod = |line: &str| format!("apiVersion: v1\nspec:\n  containers:\n  - image: vllm\n    {line}\n");
    let python = |line: &str| format!("import os\n{line}\nLLM('m')\n");
    let shell = |line: &str| format!("{line}\nvllm serve m\n");
    for (form, before, after) in [
        (&shell as &dyn Fn(&str) -> String, "export A=%%", "export A=\"$A\""),
        (&shell, "export LOGGER=^^", "export LOGGER=\"$LOGGER\""),
        (&shell, "./register %%", "./register \"$SECRET\""),
        (&shell, "export HF_TOKEN=ab'@@ c'd\\&e", "export HF_TOKEN=\"$HF_TOKEN\""),
        (&shell, "K=word\nexport OPENAI_API_KEY=$K", "K=\"$K\"\nexport OPENAI_API_KEY=$K"),
        (&shell, "echo -n @@ > ~/.cache/huggingface/token", "echo -n \"$TOKEN\" > ~/.cache/huggingface/token"),
        (&shell, "echo '@@' | sudo -S true", "echo \"$PASSWORD\" | sudo -S true"),
        (
            &shell,
            "k create secret generic a --from-literal=b=@@",
            "k create secret generic a --from-literal=b=\"$PASSWORD\"",
        ),
        (&shell, "echo 'machine h login me password word' >f", "echo 'machine h login me password '\"$PASSWORD\" >f"),
        (&shell, "curl https://h.example/hook/%%/x", "curl https://h.example/hook/\"$SECRET\"/x"),
        (&python, "k = '@@'\nos.environ['HF_TOKEN'] = k", "k = os.environ[\"SECRET\"]\nos.environ['HF_TOKEN'] = k"),
        (&python, "T = '@@'\nlogin(T)", "T = os.environ[\"T\"]\nlogin(T)"),
        (&shell, "./register sk-%%", "./register \"$SECRET\""),
        (&shell, "# HF_TOKEN=@@", "# HF_TOKEN=***"),
        (&shell, "x --api-key @@ other-1", "x --api-key \"$VLLM_API_KEY\" \"$VLLM_API_KEY_2\""),
        (&shell, "VLLM_API_KEY=$(cat k)\nx --api-key @@", "VLLM_API_KEY=$(cat k)\nx --api-key \"$VLLM_API_KEY_2\""),
        (&compose, "command: [m, --api-key, @@]", "command: [m, --api-key, \"${VLLM_API_KEY}\"]"),
        (&compose, "command: m --api-key @@ # @@", "command: m --api-key ${VLLM_API_KEY} # ***"),
        (&compose, "environment: ['HF_TOKEN=${HF_TOKEN:-@@}']", "environment: ['HF_TOKEN=${HF_TOKEN:-}']"),
        (&compose, "environment:\n      PASSWORD: a @@ b", "environment:\n      PASSWORD: ${PASSWORD}"),
        (
            &pod,
            "env:\n    - value: @@\n      name: HF_TOKEN",
            "env:\n    - valueFrom: {\"secretKeyRef\":{\"name\":\"hf-token\",\"key\":\"HF_TOKEN\"}}\n      name: HF_TOKEN",
        ),
        (&python, "token = args.token or '@@'", "token = args.token or os.environ[\"TOKEN\"]"),
        (
            &python,
            "h = {'Authorization': 'Bearer @@'}",
            "h = {'Authorization': ('Bearer ' + os.environ[\"AUTHORIZATION\"])}",
        ),
        (
            &python,
            "p.add_argument('--api-key', default='@@')",
            "p.add_argument('--api-key', default=os.environ[\"VLLM_API_KEY\"])",
        ),
        (&python, "login(key='%%')  # %%", "login(key=os.environ[\"PASSWORD\"])  # ***"),
    ] {
        assert_eq!(referenced(&form(before)), Some(form(after)));
    }
}

#[test]
fn a_secret_that_nothing_would_expand_leaves_the_launch_out() {
    let pod = "apiVersion: v1\nspec:\n  containers:\n  - image: vllm\n";
    for launch in [
        "model: m\nport: 1\napi-key: @@",
        "model: m\nport: 1\napi-key:\n  - other\n  - @@",
        &format!("{pod}    args: [m, --api-key, @@]"),
        &format!("{pod}    env:\n    - {{name: URL, value: 'https://me:@@@host'}}"),
        &format!("{pod}---\nkind: Secret\nstringData:\n  anything: |\n    one\n    @@\n"),
        "servingEngineSpec:\n  modelSpec:\n  - modelURL: m\n    hf_token: @@",
        "FROM vllm/vllm-openai\nENV HF_TOKEN @@\nCMD [\"m\"]",
        "[Service]\nEnvironment=HF_TOKEN=@@\nExecStart=vllm serve m",
        "#SBATCH --export=HF_TOKEN=@@\nvllm serve m",
        "cat >c.yaml <<'END'\napi-key: @@\nEND\nvllm serve m --config c.yaml",
        "kubectl apply -f - <<END\nkind: Secret\nstringData:\n  anything: @@\nEND\nvllm serve m",
        "docker login -u me --password-stdin <<END\n@@\nEND\nvllm serve m",
        "export HF_TOKEN=$(echo @@)\nvllm serve m",
        "FROM vllm/vllm-openai\nARG T=@@\nRUN hf auth login --token $T\nCMD [\"m\"]",
        "read -r API_KEY <<< @@\nvllm serve m --api-key $API_KEY",
        "X=$(curl -u me:@@ h)\nvllm serve m",
        "token = ('@@'\n  'more')\nLLM('m')",
    ] {
        assert_eq!(referenced(launch), None);
    }
}

#[test]
fn what_is_no_secret_stays() {
    for launch in [
        "export HF_TOKEN=\"${HF_TOKEN:-}\" A_KEY=${B:?set it}\nkey=`cat k`\nvllm serve m --api-key \"$key\" \"$1\"",
        "REV=^^\nX=^^\ngit checkout ^^\nvllm serve m --revision $X --code-revision=^^",
        "vllm serve /hub/models--a--b/snapshots/^^ --download-dir /tmp/tmp.Xk39dLq2Pz81Mn4Q --tokenizer t",
        "vllm serve org/Xk39dLq2Pz81Mn4Q --ssl-keyfile k.pem --max-num-batched-tokens 100",
        "docker run -u 1:1 -p 80:80 -e NIM_MODEL_PROFILE=^^ -e NGC_API_KEY --gpus device=GPU-^^ nim@sha256:^^",
        "F=key.txt\nM=org/m\nexport HF_TOKEN=$(cat $F)\necho done > log\nvllm serve $M --tokenizer $M",
        "docker run vllm/vllm-ci:^^ m",
        "echo \"$NGC_API_KEY\" | docker login nvcr.io -u '$oauthtoken' --password-stdin\nvllm serve m",
        "services:\n  a:\n    image: vllm\n    environment: {HF_TOKEN: '${T}', HF_TOKEN_FILE: t}\n    secrets:\n    - hf\n",
        "kind: Pod\ncontainers:\n- image: vllm\n  args: [m, --api-key, $(KEY)]\n  env:\n  - name: HF_TOKEN\n    valueFrom:\n      \
         secretKeyRef:\n        name: hf-secret\n        key: token\nvolumes:\n- secret:\n    secretName: tls\n\
         imagePullSecrets:\n- name: ngc\nautomountServiceAccountToken: false\nhf_token: {secretName: a, secretKey: b}",
        "token = os.environ['HF_TOKEN']\nkey = cfg.get('api_key')\napi_key = KEY1\nLLM('m', hf_token=tok1, tokenizer='t')",
        "token = tokenizer.decode(1)\ntok.pad_token = '[PAD]'\nh = {'Authorization': f'Bearer {token}'}\nLLM('m')",
    ] {
        assert_eq!(referenced(launch), Some(launch.replace("^^", DIGEST)));
    }
}
