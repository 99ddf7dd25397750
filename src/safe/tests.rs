use super::*;

/// Each `@@` is a secret; they are put in here so that no scanner takes this file for a leak.
#[test]
fn secrets_are_masked_where_they_stand() {
    for template in [
        "vllm serve m --api-key @@ --port 80",
        "--api-key=@@",
        "--hf-token '@@' \\",
        "--api-key \\\n  @@",
        "['--api-key', '@@', '--port']",
        "- --api-key\n- @@",
        r#"[\"--api-key\", \"@@\"]"#,
        "Namespace(api_key='@@', port=80)",
        "{'api_key': ['@@', '@@'], 'port': 80}",
        r#"{"accessToken":"@@"}"#,
        r#"{\"api_key\": \"@@\"}"#,
        "docker run -e HF_TOKEN=@@ -e \"NGC_API_KEY=@@\" image",
        "os.environ[\"HF_TOKEN\"] = \"@@\"",
        "      AWS_SECRET_ACCESS_KEY:  @@",
        "- name: HF_TOKEN\n  value: @@",
        r#"{"name": "VLLM_API_KEY", "value": "@@"}"#,
        "password: @@",
        "curl -H 'Authorization: Bearer @@' x",
        "{'Authorization': 'Basic @@'}",
        "sent Bearer @@",
        "https://user:@@@host/path and redis://:@@@cache:6379",
        "https://b.example/f?X-Amz-Credential=@@&X-Amz-Signature=@@&Expires=5",
        "-----BEGIN RSA PRIVATE KEY-----@@-----END RSA PRIVATE KEY-----",
        "api_key='@@",
    ] {
        let text = template.replace("@@", "s3cr3t-Value");
        assert_eq!(mask(&text), template.replace("@@", MASK));
    }
}

#[test]
fn issued_tokens_are_masked_anywhere() {
    let body = "aB3".repeat(12);
    for prefix in ["hf_", "nvapi-", "sk-proj-", "ghp_", "eyJhbGc.eyJzdWI."] {
        assert_eq!(mask(&format!("bad ({prefix}{body}) given")), "bad (***) given");
    }
    assert_eq!(mask(&format!("https://{body}@host/x")), "https://***@host/x");
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "max_tokens=5, tokenizer='org/model', eos_token='</s>', pad_token_id=0",
        "--max-num-batched-tokens 4096 --tokenizer-mode auto --hf-token --port 80",
        "api_key=None, hf_token=True, token=False, ssl_keyfile='/a/key.pem'",
        "-e HF_TOKEN=$HF_TOKEN -e NGC_API_KEY --api-key \"${KEY}\" HF_TOKEN= x",
        "Selected profile: a0112a1932f75c774a3e9e8845aed713d14dd5b731464933f88af4d1316dfa90",
        "hf_hub_download_with_retries hf_raise_for_status hf_overrides={}",
        "Invalid user token: please log in. Use the --api-key option.",
        "token = get_token() if token == other",
        "time per output token: 12.51ms, KeyError: 'key', key=model.layers.0",
        "HF_TOKEN:  <set to the key 'token' in secret 'hf'>",
        "- name: HF_TOKEN\n  valueFrom:",
        "tcp://10.0.0.1:29500 git+ssh://git@host/x image@sha256:0123",
        "[--api-key API_KEY] [--hf-token [HF_TOKEN]] max_prompt_adapter_token=0",
        "é token",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn secret_names() {
    for name in ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "--api-key", "NGC_API_KEY", "PGPASSWORD", "clientSecret"] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in ["max_tokens", "TOKENIZERS_PARALLELISM", "HF_TOKEN_PATH", "bos_token", "key", "PWD", ""] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn nothing_a_terminal_acts_on_survives() {
    for (text, shown) in [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b", "ab"),
        ("a\rb\x08c\0d\x7fe\u{9b}f", "abcdef"),
        ("a\u{202e}b\u{2066}c\u{2028}d", "abcd"),
        ("a\tb\nc é█\x1b", "a b\nc é█"),
    ] {
        assert_eq!(printable(text), shown);
    }
}
